"""The matrix FLOPs of PyTorch's operations: its flop counter's formulas, and those it lacks."""

import re
from typing import Any

import torch
from torch import Tensor
from torch.utils.flop_counter import flop_registry

from ...internals import private_op

aten = torch.ops.aten

_PRODUCT_NAME = re.compile(
    r"(^|_)(b?mm|addmm|matmul|gemm|q?linear|q?conv\w*|attention|rnn|lstm|gru|cdist)(_|$)"
)
_NOT_PRODUCT_NAME = re.compile(r"upsample|convert|pack|choice|cell|flatten_weight")
_PLUMBING = {"aten", "prims", "prim", "c10d", "_c10d_functional", "fsdp", "profiler", "fp8swap"}


def attention(query: Tensor, key: Tensor, value: Tensor, *_: Any, **__: Any) -> int:
    return 2 * query.shape[:-1].numel() * key.size(-2) * (query.size(-1) + value.size(-1))


def _attention_backward(
    _gradient: Tensor, query: Tensor, key: Tensor, value: Tensor, *_: Any, **__: Any
) -> int:
    """The scores again, and the gradients of P, V, Q and K."""
    return 2 * query.shape[:-1].numel() * key.size(-2) * (3 * query.size(-1) + 2 * value.size(-1))


def _first_factor(factor: Tensor, *_: Any, **__: Any) -> int:
    return 2 * factor.numel()


def _added_product(_addend: Tensor, a: Tensor, b: Tensor, *_: Any, **__: Any) -> int:
    return 2 * a.numel() * (b.size(-1) if b.dim() > 1 else 1)


def _grouped(a: Tensor, b: Tensor, offs: Tensor | None = None, *_: Any, **__: Any) -> int:
    if offs is None or not len(offs):
        return 2 * a.numel() * b.size(-1)

    rows, depth, columns = a.size(-2), a.size(-1), b.size(-1)
    cut = depth if a.dim() == b.dim() else rows if a.dim() == 2 else columns
    return 2 * rows * depth * columns // max(cut, 1) * int(offs[-1])


def _trilinear(*args: Any, **_: Any) -> int:
    """One product for each element of what the three operands span together."""
    shapes = []
    for x, spread in zip(args[:3], args[3:6], strict=True):
        sizes = iter(x.shape)
        shapes.append([1 if i in spread else next(sizes) for i in range(x.dim() + len(spread))])
    return 2 * torch.broadcast_shapes(*shapes).numel()


def _recurrent_layer(
    x: Tensor, input_weight: Tensor, hidden_weight: Tensor, *_: Any, **__: Any
) -> int:
    return 2 * x.shape[:-1].numel() * (input_weight.numel() + hidden_weight.numel())


def _recurrent_layers(x: Tensor, weights: list[Tensor], *_: Any, **__: Any) -> int:
    return 2 * x.shape[:-1].numel() * sum(w.numel() for w in weights if w.dim() == 2)


def _self_attention(x: Tensor, *weights: Tensor) -> int:
    """Of a batch of sequences, which may be nested, that also meet each of these matrices."""
    lengths = [len(row) for row in x.unbind()] if x.is_nested else [x.size(1)] * len(x)
    per_token = 2 * sum(weight.numel() for weight in weights)
    return sum(n * per_token + 4 * n * n * x.size(-1) for n in lengths)


FORMULAS: dict[Any, Any] = {
    **flop_registry,
    aten.dot: _first_factor,
    aten.vdot: _first_factor,
    aten.mv: _first_factor,
    private_op("_trilinear"): _trilinear,
    aten.mkldnn_rnn_layer: _recurrent_layer,
    private_op("_cudnn_rnn"): _recurrent_layers,
    private_op("_native_multi_head_attention"): lambda *a, **_: _self_attention(a[0], a[5], a[7]),
    private_op("_transformer_encoder_layer_fwd"): lambda *a, **_: _self_attention(
        a[0], a[3], a[5], a[14], a[16]
    ),
}

for _name in ("addmm", "baddbmm", "addbmm", "addmv"):
    FORMULAS[getattr(aten, _name)] = FORMULAS[getattr(aten, f"{_name}_")] = _added_product
FORMULAS[private_op("_addmm_activation")] = _added_product
FORMULAS[private_op("_grouped_mm")] = _grouped

# PyTorch's own formulas for these lack the CPU's kernel, and some releases refuse grouped queries.
for _name in (
    "flash_attention",
    "efficient_attention",
    "cudnn_attention",
    "flash_attention_for_cpu",
):
    FORMULAS[private_op(f"_scaled_dot_product_{_name}")] = attention
    FORMULAS[private_op(f"_scaled_dot_product_{_name}_backward")] = _attention_backward

TAKE_NESTED = {
    private_op("_native_multi_head_attention"),
    private_op("_transformer_encoder_layer_fwd"),
}


def is_named_as_product(op: Any) -> bool:
    name = op.overloadpacket.__name__
    return bool(_PRODUCT_NAME.search(name)) and not _NOT_PRODUCT_NAME.search(name)


def is_foreign(op: Any) -> bool:
    """Whether it comes from a library, and so may hold any product."""
    return op.namespace not in _PLUMBING
