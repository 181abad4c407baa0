"""Joins the two passes to autograd and torch.compile, behind PyTorch's own signature."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from ..._emu.launch import new_ticket
from ..._emu.native import Role
from ..._runtime.clock import clock
from ..._runtime.constants import constant
from ..._runtime.layer import Handle, Layer, recipe_of
from ..cast import acts, quantized
from ..opaque import autocast_dtype, opaque
from ..product import is_delayed
from .backward import Backward
from .forward import forward
from .problem import Problem

_ROLES = (
    Role.QUERY,
    Role.KEY,
    Role.VALUE,
    Role.PROBABILITY,
    Role.OUTPUT_GRADIENT,
    Role.SCORE_GRADIENT,
)


def is_emulated(layer: Handle) -> bool:
    return any([acts(layer, role) for role in _ROLES])


@constant
def _is_only_a_cache(layer: Handle) -> bool:
    """A fixed scale rounds each key and value alike at every step, as if it were stored once.

    The rest of attention is then PyTorch's own.
    """
    recipe = recipe_of(layer)
    is_static = "static" in (recipe.amax_sources[Role.KEY], recipe.amax_sources[Role.VALUE])
    has_static_queries = recipe.amax_sources[Role.QUERY] == "static" and recipe.casts[Role.QUERY]
    return (is_static and not has_static_queries) and all(
        role in (Role.QUERY, Role.KEY, Role.VALUE)
        and (recipe.amax_sources[role] == "static" or recipe.get("block", role) == "none")
        and recipe.get("block", role) in ("tensor", "head", "none")
        and not recipe.rotates[role]
        for role in _ROLES
        if recipe.casts[role]
    )


def _fake_forward(
    q: Tensor, k: Tensor, v: Tensor, mask: Any, dropout_keys: Any, layer: Handle, *_: Any
) -> tuple[Tensor, ...]:
    peaks, totals = (q.new_empty(*q.shape[:-1], 1, dtype=torch.float32) for _ in range(2))
    ticket = q.new_empty(1, dtype=torch.int64)
    time = ticket.new_empty(1, device="cpu") if is_delayed(layer) else ticket.new_empty(0)
    return q.new_empty(*q.shape[:-1], v.size(-1)), peaks, totals, ticket, time


@opaque("attention", _fake_forward)
def _forward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    dropout_keys: Tensor | None,
    layer: Layer,
    scale: float,
    dropout: float,
    is_causal: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    ticket = new_ticket(layer.recipe.text, q)
    time = clock.now() if is_delayed(layer) else q.new_empty(0, dtype=torch.int64)
    with torch.autocast(q.device.type, enabled=False):
        problem = Problem(q, k, v, mask, dropout_keys, ticket, layer, scale, dropout, is_causal)
        out, peaks, totals = (x.view(*q.shape[:-1], x.size(-1)) for x in forward(problem))
    return out, peaks, totals, ticket, time


def _fake_backward(saved: list[Tensor], mask: Tensor | None, *rest: Any) -> list[Tensor]:
    wanted = [*saved[:3], mask] if rest[-1] and mask is not None else saved[:3]
    return [x.new_empty(x.shape) for x in wanted]


@opaque("attention_backward", _fake_backward)
def _backward(
    saved: list[Tensor],
    mask: Tensor | None,
    dropout_keys: Tensor | None,
    gradient: Tensor,
    layer: Layer,
    scale: float,
    dropout: float,
    is_causal: bool,
    for_mask: bool,
) -> list[Tensor]:
    q, k, v, out, peaks, totals, ticket, time = saved
    with torch.autocast(q.device.type, enabled=False), clock.back_at(time):
        problem = Problem(q, k, v, mask, dropout_keys, ticket, layer, scale, dropout, is_causal)
        gradients = Backward(problem, out, peaks, totals, gradient).run(for_mask)

    pairs = zip(gradients, (q, k, v, mask), strict=False)
    return [found.to(x.dtype).view(x.shape) for found, x in pairs if x is not None]


class _Attention(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(
        q: Tensor, k: Tensor, v: Tensor, mask: Any, dropout_keys: Any, options: Any
    ) -> tuple[Tensor, ...]:
        return _forward(q, k, v, mask, dropout_keys, *options)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.save_for_backward(*inputs[:3], *output, *inputs[3:5])
        ctx.mark_non_differentiable(*output[1:])
        ctx.options = inputs[5]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor, *_: Any) -> tuple[Tensor | None, ...]:
        *saved, mask, dropout_keys = ctx.saved_tensors
        for_mask = ctx.needs_input_grad[3]
        options: list[Any] = [*ctx.options, for_mask]
        found = _backward(saved, mask, dropout_keys, gradient, *options)
        return found[0], found[1], found[2], found[3] if for_mask else None, None, None


def _check(q: Tensor, k: Tensor, v: Tensor) -> None:
    if min(q.dim(), k.dim(), v.dim()) < 2 or q.size(-1) != k.size(-1) or k.size(-2) != v.size(-2):
        shapes = ", ".join([str(list(x.shape)) for x in (q, k, v)])
        raise RuntimeError(f"Q, K and V of shapes {shapes} do not fit together.")
    if not q.dtype == k.dtype == v.dtype:
        raise RuntimeError(f"Q, K and V need one dtype, not {q.dtype}, {k.dtype} and {v.dtype}.")


def attention(
    layer: Handle,
    /,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    q, k, v = [x.to(autocast_dtype(x)) for x in (query, key, value)]
    _check(q, k, v)

    if _is_only_a_cache(layer):
        q = quantized(q, layer, Role.QUERY, -1)
        k, v = quantized(k, layer, Role.KEY, -1), quantized(v, layer, Role.VALUE, -1)
        more: dict[str, Any] = {"enable_gqa": True} if enable_gqa else {}  # PyTorch 2.4 lacks it
        return functional.scaled_dot_product_attention(
            q, k, v, attn_mask, dropout_p, is_causal, scale=scale, **more
        )

    # torch.nn.attention.bias.CausalBias is a tensor in name only.
    mask_class: Any = type(attn_mask)
    if attn_mask is not None and hasattr(mask_class, "_materialize"):
        attn_mask = mask_class._materialize(attn_mask, q.device)

    # Heads that share a K and a V keep sharing them, so that each is cast once.
    shared = [(*x.shape[:-3], 1) if enable_gqa else x.shape[:-2] for x in (k, v)]
    q = q.expand(*torch.broadcast_shapes(q.shape[:-2], *shared), -1, -1)
    if enable_gqa and (q.size(-3) % k.size(-3) or q.size(-3) % v.size(-3)):
        raise RuntimeError("The heads of K and of V must divide those of Q.")

    # Drawn here, so that dropout follows PyTorch's generator, also under checkpointing.
    dropout_keys = None
    if dropout_p > 0.0:
        size = (*q.shape[:-2], q.size(-2) + k.size(-2))
        dropout_keys = torch.randint(-(2**31), 2**31, size, dtype=torch.int32, device=q.device)

    scale = 1 / math.sqrt(max(q.size(-1), 1)) if scale is None else scale
    options = layer, float(scale), float(dropout_p), bool(is_causal)

    # torch.compile refuses one tensor given twice, but not two views of it.
    return _Attention.apply(q, k.view_as(k), v.view_as(v), attn_mask, dropout_keys, options)[0]
