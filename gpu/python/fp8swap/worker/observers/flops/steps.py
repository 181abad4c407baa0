"""Counts the layers inside `nn.MultiheadAttention` and the encoder layer, as PyTorch runs them."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from ...._ops.forms import FORMS
from ...._ops.multihead import steps_of
from ...._runtime.resolving import layer_in_module
from ...evaluation.current import Site, evaluation, site_of
from .measuring import Measurement
from .meter import Span

# For each layer, its weights, each with the tensor that meets it.
Projections = dict[Any, list[tuple[Tensor, Tensor]]]

_LINEAR, _ATTENTION = FORMS[functional.linear], FORMS[functional.scaled_dot_product_attention]


def _tokens(x: Tensor) -> int:
    return sum(len(row) for row in x.unbind()) if x.is_nested else x.shape[:-1].numel()


def _of_attention(module: Any, site: Site, q: Tensor, k: Tensor, v: Tensor) -> Projections:
    steps, joined = steps_of(module, site), module.in_proj_weight
    apart = module.q_proj_weight, module.k_proj_weight, module.v_proj_weight
    if joined is not None and q is k is v:
        inward = [(joined, q)]
    else:
        inward = list(zip(apart if joined is None else joined.chunk(3), (q, k, v), strict=True))
    return {steps.in_proj: inward, steps.out_proj: [(module.out_proj.weight, q)]}


def _count(attention: Any, projections: Projections, span: Span) -> None:
    """What the projections leave of the call's FLOPs is attention's own."""
    for layer, products in projections.items():
        flops = sum(2 * _tokens(x) * weight.numel() for weight, x in products)
        span.shares[layer] = flops / max(span.flops, 1)
        if layer is None:
            continue

        evaluation.enlist(layer, _LINEAR, [products[0][1]] * (not products[0][1].is_nested))
        layer.calls += 1
        if isinstance(evaluation.observer, Measurement):
            for weight, _ in products:
                evaluation.observer.count_weight(layer, weight, list(weight.shape))

    span.shares[attention] = 1 - sum(span.shares.values())
    span.shares.pop(None, None)
    evaluation.enlist(attention, _ATTENTION, [])
    attention.calls += 1


def _run(plain: Callable[..., Any], *args: Any, **kwargs: Any) -> tuple[Any, Span]:
    if not isinstance(evaluation.observer, Measurement):
        return plain(*args, **kwargs), Span()
    with evaluation.observer.meter.at_site() as span:
        return plain(*args, **kwargs), span


def count_attention(
    plain: Callable[..., Any], module: Any, site: Site, /, *args: Any, **kwargs: Any
) -> Any:
    result, span = _run(plain, module, *args, **kwargs)
    inputs = [*args, *[kwargs[name] for name in ("query", "key", "value")[len(args) :]]]
    _count(steps_of(module, site).attention, _of_attention(module, site, *inputs[:3]), span)
    return result


def count_encoder(
    plain: Callable[..., Any], module: Any, site: Site, /, *args: Any, **kwargs: Any
) -> Any:
    """Its children count themselves, unless PyTorch makes one fused call of it all."""
    inner = evaluation.site(site_of(module.self_attn))
    if inner is None or not isinstance(module.self_attn, nn.MultiheadAttention):
        return plain(module, *args, **kwargs)

    attention: Any = steps_of(module.self_attn, inner).attention
    calls = attention.calls
    result, span = _run(plain, module, *args, **kwargs)
    if attention.calls != calls:
        return result

    x = args[0] if args else kwargs["src"]
    projections = _of_attention(module.self_attn, inner, x, x, x)
    for child in (module.linear1, module.linear2):
        own = evaluation.site(site_of(child))
        layer = None if own is None else layer_in_module(own, child)
        projections.setdefault(layer, []).append((child.weight, x))

    # Another site's layer is emulated only while the encoder's own site is on too.
    for layer in filter(None, [attention, *projections]):
        if layer.site is not site:
            layer.measured["bypassed"] = "nn.TransformerEncoderLayer"
            layer.is_bypassed = True
    _count(attention, projections, span)
    return result
