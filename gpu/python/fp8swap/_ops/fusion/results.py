"""What the joined operations have in common."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from ..._runtime.layer import Layer, recipe_of
from ..._runtime.resolving import Source, layer_at_call
from ..cast import is_floating

_PLAIN = Tensor, torch.nn.Parameter
_version = operator.attrgetter("_version")
_has_no_version = Tensor.is_inference


@dataclass
class Joining:
    """For the worker, which measures a model with its fusions' members apart and then joined."""

    is_on: bool = True
    most_bytes: int = 0


joining = Joining()


def is_joining() -> bool:
    """A compiler fuses by itself, and cannot trace the checks."""
    return not is_compiling() and joining.is_on and not torch._C._is_tracing()


def shared_layer(sources: Sequence[Source]) -> Layer | None:
    """The layer that can do the work of all of these. One with stored scales cannot."""
    if not is_joining():
        return None

    layer: Any = layer_at_call(sources[0])
    for source in sources:
        if source is not sources[0] and recipe_of(layer_at_call(source)).text != layer.recipe.text:
            return None
    return None if layer.recipe.has_state else layer


def is_plain_float(x: Any) -> bool:
    return type(x) in _PLAIN and is_floating(x)


def are_plain(tensors: Sequence[Any]) -> bool:
    return all([is_plain_float(x) for x in tensors])


def needs_gradient(tensors: Sequence[Tensor]) -> bool:
    return torch.is_grad_enabled() and any([x.requires_grad for x in tensors])


class _Results(list[Tensor]):
    """False once an operand has been changed in place, by code that the source did not show."""

    __slots__ = ("operands", "versions")
    operands: list[Tensor]
    versions: list[int]

    def __bool__(self) -> bool:
        return list(map(_version, self.operands)) == self.versions


def guarded(results: Sequence[Tensor], operands: Sequence[Tensor]) -> list[Tensor]:
    if is_compiling():
        return list(results)

    checked = _Results(results)
    checked.operands = list(filterfalse(_has_no_version, operands))
    checked.versions = list(map(_version, checked.operands))
    return checked


def take_apart(stack: Tensor, shape: Sequence[int]) -> Sequence[Tensor]:
    """Dense tensors that, unlike views, may each be changed in place under autograd."""
    return stack.contiguous().view(-1, *shape[1:]).unsafe_split(shape[0])


def cut_apart(joined: Tensor, sizes: Sequence[int], dim: int) -> Sequence[Tensor]:
    """Dense copies of pieces of different sizes."""
    return torch.ops.aten.split_with_sizes_copy(joined, sizes, dim)
