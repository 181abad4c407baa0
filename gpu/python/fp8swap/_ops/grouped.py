"""`grouped_mm`, the product of a mixture of experts. Each group has scales of its own."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .._emu.native import Operation, Role
from .._runtime.layer import Handle, Layer
from . import product
from .cast import setting
from .form import Arguments, Form, Keywords, Operands, argument, call_with
from .opaque import opaque


def _bounds(offsets: Tensor) -> list[slice]:
    return [slice(*ends) for ends in itertools.pairwise([0, *offsets.tolist()])]


def _groups(x: Tensor, offsets: Tensor | None, cut: int) -> Iterator[Tensor]:
    """The matrices of a stack, or the parts of one matrix along the dimension `cut`."""
    if x.dim() == 3 or offsets is None:
        return iter(x)
    return (x[part] if cut == -2 else x[:, part] for part in _bounds(offsets))


def _like(x: Tensor) -> Tensor:
    """The kernel needs aligned rows, so any padding between them stays."""
    is_expanded = any(size > 1 and not step for size, step in zip(x.shape, x.stride(), strict=True))
    return torch.empty_like(x) if is_expanded else x.new_empty_strided(x.shape, x.stride())


@opaque("round_groups", lambda x, *rest: _like(x))
def _round_groups(
    x: Tensor, offsets: Tensor | None, layer: Layer, role: int, axis: int, cut: int
) -> Tensor:
    def compute(cast: Any) -> Tensor:
        out = _like(x)
        if layer.recipe.scales_stay_in_lines(role) and (x.dim() == 3 or cut != axis):
            used = x if x.dim() == 3 or offsets is None else x.narrow(cut, 0, int(offsets[-1]))
            out.narrow(cut, 0, used.size(cut)).copy_(cast(used))
            return out

        for group, place in zip(_groups(x, offsets, cut), _groups(out, offsets, cut), strict=True):
            if group.numel():
                place.copy_(cast(group))
        return out

    return layer.cast_parts(x, role, Operation.QUANTIZE, axis, compute, may_keep=x.dim() == 3)


class _StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(x: Tensor, *options: Any) -> Tensor:
        return _round_groups(x, *options).detach()

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return gradient, None, None, None, None, None


def _rounded(x: Tensor, offsets: Tensor | None, layer: Handle, role: int, cut: int) -> Tensor:
    if setting(layer, "format", role) == "none":
        return x

    options = offsets, layer, role, -1 if role == Role.FACTOR_A else -2, cut
    if x.requires_grad and torch.is_grad_enabled():
        return _StraightThrough.apply(x, *options)
    return _round_groups(x, *options)


def _cuts(a: Tensor, b: Tensor) -> tuple[int, int]:
    """Two matrices are cut along the summed dimension, and one beside a stack along its other."""
    return (-1, -2) if a.dim() == b.dim() == 2 else (-2, -1)


def _by_own_products(a: Tensor, b: Tensor, offsets: Tensor | None, layer: Handle) -> Tensor:
    pairs = zip(
        *[_groups(x, offsets, c) for x, c in zip((a, b), _cuts(a, b), strict=True)], strict=True
    )
    products = [product.matmul(left, right, layer) for left, right in pairs]
    if a.dim() == b.dim():
        return torch.stack(products)

    # What lies past the last offset belongs to no group.
    joined = torch.cat(products, 0 if a.dim() == 2 else 1)
    spare = 0, b.size(-1) - joined.size(1), 0, a.size(-2) - joined.size(0)
    return torch.nn.functional.pad(joined, spare)


@dataclass(frozen=True)
class GroupedProduct(Form):
    names: tuple[str, str]

    def run(
        self, function: Any, layer: Handle, operands: Operands, args: Arguments, kwargs: Keywords
    ) -> Any:
        (a, b), offsets = operands, argument(args, kwargs, 2, "offs")
        if product.is_needed(a, b, layer):
            return _by_own_products(a, b, offsets, layer)

        a_cut, b_cut = _cuts(a, b)
        rounded = {
            self.names[0]: _rounded(a, offsets, layer, Role.FACTOR_A, a_cut),
            self.names[1]: _rounded(b, offsets, layer, Role.FACTOR_B, b_cut),
        }
        return call_with(function, args, kwargs, 0, rounded)
