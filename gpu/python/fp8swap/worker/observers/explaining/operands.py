"""The tensors of one call: how each is rounded, and where its tokens and channels lie."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ...._calibration.weights import products
from ...._emu.native import Operation, Role
from ...._ops.calls import Call
from ...._ops.convolution import convolve, convolve_transposed
from ...._ops.forms import Attention, Delegated, Product
from ...._ops.grouped import GroupedProduct
from ...._runtime.layer import Layer
from ...._runtime.weights import parameter_behind
from .tokens import Rows, rows_of

_FORWARD_OPERANDS = "a", "b", "q", "k", "v", "p"


def alone(layer: Layer, role: int) -> Layer:
    """The layer with only that operand rounded."""
    others = "".join(f",{name}=none" for name in _FORWARD_OPERANDS if name != Role.NAMES[role])
    values = layer.state.values if layer.state else None
    return Layer(f"{layer.recipe.canonical}{others},accum=fp32", layer.path, values)


def _is_convolution(call: Call) -> bool:
    return isinstance(call.form, Delegated) and call.form.emulate in (convolve, convolve_transposed)


def _cast_axis(call: Call, role: int) -> int:
    if _is_convolution(call):
        return 1 - call.operands[1].dim()
    if role == Role.FACTOR_B and isinstance(call.form, Product):
        return call.form.summed_axis(call.operands[1])
    is_stack = role == Role.FACTOR_B and isinstance(call.form, GroupedProduct)
    return -2 if is_stack or role == Role.VALUE else -1


@dataclass
class Operand:
    """It does not hold the tensor, which activation checkpointing must be free to drop."""

    role: int
    is_weight: bool
    axis: int  # along which it is cast
    channel_axis: int
    has_heads: bool
    groups: list[int] | None  # the rows of each expert
    rows: Rows | None = None

    def by_token(self, x: Tensor) -> Tensor:
        """As [samples, positions, channels]."""
        x = torch.atleast_2d(x.movedim(self.channel_axis, -1))
        x = x.transpose(1, 2).flatten(2) if self.has_heads else x
        return x.reshape(*(self.rows.shape if self.rows else (len(x), -1)), x.size(-1))

    def _split(self, x: Tensor) -> tuple[Tensor, ...]:
        """The last part is what no expert gets."""
        assert self.groups is not None
        return x.split([*self.groups, len(x) - sum(self.groups)])

    def rounded(self, x: Tensor, layer: Layer) -> Tensor:
        """Each expert has scales of its own, for its weight and for its inputs."""

        def cast(part: Tensor) -> Tensor:
            return layer.cast(part, self.role, Operation.QUANTIZE, self.axis) if len(part) else part

        if self.groups is None:
            return cast(x)
        if self.is_weight:
            return torch.stack([cast(matrix) for matrix in x])
        return torch.cat([cast(rows) for rows in self._split(x)])

    def back_through(self, gradient: Tensor, weight: Tensor) -> Tensor:
        """What a product with such a weight hands back to its input."""
        matrices = weight.movedim(self.axis, -1).to(gradient.dtype)
        if self.groups is None:
            return gradient @ matrices

        *used, unused = self._split(gradient)
        parts = [rows @ matrix for rows, matrix in zip(used, matrices, strict=True)]
        return torch.cat([*parts, unused.new_zeros(len(unused), matrices.size(-1))])


def is_linear(call: Call) -> bool:
    """Whether it is an activation times a weight matrix, or times one for each expert."""
    is_plain = "alpha" not in call.kwargs and not getattr(call.form, "sums_batches", False)
    return is_plain and parameter_behind(call.operands[0]) is None and bool(products(call))


def operands_of(call: Call) -> list[Operand]:
    """Attention's probabilities are not among them, as it makes those itself."""
    is_grouped = isinstance(call.form, GroupedProduct) and call.operands[0].dim() == 2
    groups = [len(inputs) for inputs, _ in products(call)] or None if is_grouped else None
    may_have_heads = isinstance(call.form, Attention | Product) and call.operands[1].dim() == 4
    found = []

    for role, x in zip(call.form.roles, call.operands, strict=False):
        axis, is_weight = _cast_axis(call, role), parameter_behind(x) is not None
        is_transposed = role == Role.FACTOR_B and x.dim() > 1 and x.stride(-2) == 1
        channel_axis = axis if _is_convolution(call) else -2 if is_transposed else -1
        operand = Operand(
            role, is_weight, axis, channel_axis, may_have_heads and x.dim() == 4, groups
        )

        if not is_weight:
            samples, positions, _ = operand.by_token(torch.empty_like(x, device="meta")).shape
            operand.rows = rows_of((samples, positions), call.layer.path or "", groups is None)
        found.append(operand)
    return found
