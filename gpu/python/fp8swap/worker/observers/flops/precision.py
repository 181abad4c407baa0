"""Tells from the flow of values which products must stay precise.

A product of positions has a factor that was made from integers alone, or a short sum that becomes
an angle. A router's result chooses what the model computes next.
"""

import sys
import weakref
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import torch
from torch import Tensor, nn

from ... import internals

aten = torch.ops.aten

_MOST_COORDINATES = 4
_MOST_EXPERTS = 1024
_MOST_STEPS = 12  # from a product to the use of its result

_COUNTING = {aten.arange, aten.linspace}
_ANGLES = {aten.sin, aten.cos, aten.sin_, aten.cos_, aten.polar}
_CHOICES = {aten.topk: 2, aten.sort: 1, aten.argmax: 1, aten.max: 1}  # and where `dim` stands
_INDEX_DTYPES = torch.int64, torch.int32

# What these make of integers is a feature or a weight, and no longer a position.
_FEATURES = {
    *_ANGLES,
    aten.exp,
    aten.exp_,
    aten.log,
    aten.pow,
    aten.embedding,
    internals.private_op("_softmax"),
}
_TAKING_SHAPES = {"new", "zeros", "ones", "full", "empty", "rand", "randn", "bitwise"}


@dataclass
class Product:
    """What is known of one layer's products."""

    depth: int = 0  # the longest summed dimension
    width: int = 0
    has_matrix: bool = False
    has_positions: bool = False
    chooses: bool = False
    feeds_back: bool = False  # its choice was looked up as a token

    @property
    def reason(self) -> str:
        if self.has_positions:
            return "positions"
        if self.chooses and not self.feeds_back:
            return "router"
        return "outer" if self.depth == 1 else ""


@dataclass
class _Mark:
    product: Product | None = None  # None for values that were made from integers alone
    steps: int = 0
    is_choice: bool = False


def _forward_frames() -> list[FrameType]:
    frames, frame = [], sys._getframe()
    while frame.f_back is not None:
        frame = frame.f_back
        if frame.f_code.co_name == "forward" and isinstance(frame.f_locals.get("self"), nn.Module):
            frames.append(frame)
    return frames


@dataclass
class Origins:
    """Marks are kept by memory, so that views share them."""

    _marks: weakref.WeakKeyDictionary[Any, _Mark] = field(default_factory=weakref.WeakKeyDictionary)
    _choosing: list[tuple[Product, FrameType]] = field(default_factory=list)

    def _mark_of(self, x: Tensor) -> _Mark | None:
        has_memory = x.layout == torch.strided and internals.has_storage(x) and not x.is_nested
        return self._marks.get(x.untyped_storage()) if has_memory else None

    def _set_mark(self, result: Any, mark: _Mark | None) -> None:
        for x in result if isinstance(result, (tuple, list)) else [result]:
            if type(x) is Tensor and x.layout == torch.strided and not x.is_nested:
                if mark is None:
                    self._marks.pop(x.untyped_storage(), None)
                else:
                    self._marks[x.untyped_storage()] = mark

    def _holds_positions(self, x: Tensor) -> bool:
        mark = self._mark_of(x)
        return x.dtype in _INDEX_DTYPES or (mark is not None and mark.product is None)

    def see_site(self, product: Product, factors: list[Tensor], result: Tensor, flops: int) -> None:
        product.depth = max(product.depth, flops // max(2 * result.numel(), 1))
        product.width = result.size(-1) if result.dim() else 1
        product.has_matrix = factors[-1].dim() == 2
        product.has_positions |= any(map(self._holds_positions, factors))
        self._set_mark(result, _Mark(product))

    def see_product(self) -> None:
        """A choice is a router's if the same forward pass goes on to compute."""
        if self._choosing:
            frames = _forward_frames()
            for product, frame in self._choosing:
                product.chooses |= frame in frames
            self._choosing.clear()

    def _see_choice(self, op: Any, args: Any, kwargs: Any, product: Product) -> bool:
        scores, at = args[0], _CHOICES[op.overloadpacket]
        usual = -1 if op.overloadpacket in (aten.topk, aten.sort) else None
        dimension = args[at] if len(args) > at else kwargs.get("dim", usual)
        is_last = isinstance(dimension, int) and dimension in (-1, scores.dim() - 1)
        if not (is_last and product.has_matrix and scores.dim()):
            return False

        is_choice = 1 < scores.size(-1) == product.width <= _MOST_EXPERTS
        if is_choice and (frames := _forward_frames()):
            self._choosing.append((product, frames[-1]))
        return is_choice

    def _from_product(self, op: Any, args: Any, kwargs: Any, mark: _Mark) -> _Mark | None:
        packet, product = op.overloadpacket, mark.product
        assert product is not None
        if packet in _ANGLES:
            product.has_positions |= product.depth <= _MOST_COORDINATES and not mark.is_choice
            return None
        if packet is aten.embedding:
            product.feeds_back |= mark.is_choice
            return None

        is_choice = packet in _CHOICES and self._see_choice(op, args, kwargs, product)
        if mark.steps >= _MOST_STEPS:
            return None
        return _Mark(product, mark.steps + 1, is_choice or mark.is_choice)

    def follow(self, op: Any, args: Any, kwargs: Any, tensors: list[Tensor], result: Any) -> None:
        """Carries marks through an operation that is no product."""
        packet = op.overloadpacket
        if op.is_view:
            return
        if packet.__name__.partition("_")[0] in _TAKING_SHAPES:
            return self._set_mark(result, None)

        marks = [mark for x in tensors if (mark := self._mark_of(x)) and mark.product]
        if marks:
            nearest = min(marks, key=lambda mark: (not mark.is_choice, mark.steps))
            return self._set_mark(result, self._from_product(op, args, kwargs, nearest))

        sized = [x for x in tensors if x.dim()]
        are_positions = bool(sized) and all(map(self._holds_positions, sized))
        is_position = packet in _COUNTING or (are_positions and packet not in _FEATURES)
        self._set_mark(result, _Mark() if is_position else None)
