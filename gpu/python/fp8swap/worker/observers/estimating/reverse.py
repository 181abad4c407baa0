"""The backward pass of a streamed model: its blocks in reverse, each run again from kept inputs.

Going forward, the graph is cut at every block. A gradient that reaches a block's output waits
there. Once that block has run again, the gradient of its input goes on to the cut before.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from ...._evaluation.progress import progress
from ... import internals
from ...streaming.lockstep import Lockstep
from ...streaming.steps import Step
from . import passes
from .gradients import replacing
from .harms import Draw, Harms

Kept = Callable[[], Tensor]


class _Cut(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, y: Tensor, anchor: Tensor, hear: Callable[[Tensor], None]) -> Tensor:
        ctx.hear = hear
        return y.detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, ...]:
        ctx.hear(gradient)
        return None, None, None


class _Handle(torch.autograd.Function):
    """A scalar that holds on to the graph behind a tensor, but not to its values."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, gradients: list[Tensor]) -> Tensor:
        ctx.gradients = gradients
        return x.new_zeros(())

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor, None]:
        return ctx.gradients.pop(), None


@dataclass
class _Input:
    values: Kept
    handle: Tensor | None = None
    gradients: list[Tensor] = field(default_factory=list)  # for the handle to pass on


@dataclass
class _Visit:
    step: Step  # with an _Input in place of each tensor
    gradients: dict[Draw, dict[int, Kept]] = field(default_factory=dict)  # by the output's place


def _floating(output: Any) -> list[Tensor]:
    return [
        y for y in internals.tree_leaves(output) if isinstance(y, Tensor) and y.is_floating_point()
    ]


class _Walk:
    def __init__(self, lockstep: Lockstep, harms: Harms, batches: int) -> None:
        self._lockstep, self._harms, self._batches = lockstep, harms, batches
        self._parking = lockstep.new_parking(lockstep.parking_share)
        self._known = WeakIdKeyDictionary()  # so that a mask is kept once for all blocks
        self._visits: list[_Visit] = []

    def _keep(self, x: Tensor) -> _Input:
        version, kept = self._known.get(x, (None, None))
        if version != internals.version_of(x):
            kept = _Input(self._parking.keep(x))
            kept.handle = _Handle.apply(x, kept.gradients) if x.requires_grad else None
            self._known[x] = internals.version_of(x), kept
        return kept  # type: ignore[no-any-return]

    def _hear(self, visit: _Visit, place: int, gradient: Tensor) -> None:
        waiting = visit.gradients.setdefault(self._harms.draw, {})
        waiting[place] = self._parking.keep(
            gradient + waiting[place]() if place in waiting else gradient
        )

    def forward(self, step: Step) -> Any:
        args, kwargs = internals.tree_map_only(Tensor, self._keep, (step.args, step.kwargs))
        with self._harms.looking() as wanted:
            output = replace(step, has_gradients=False).run()
        if not wanted and not any(x.requires_grad for x in step.tensors()):
            return output

        if not self._visits:
            blocks = self._lockstep.blocks[self._lockstep.blocks.index(step.block) :]  # type: ignore[arg-type]
            self._parking.check_room(
                sum(y.nbytes for y in _floating(output)) * self._batches * len(blocks)
            )
        visit, places = _Visit(replace(step, args=args, kwargs=kwargs)), itertools.count()
        self._visits.append(visit)

        def cut(y: Tensor) -> Tensor:
            if not y.is_floating_point():
                return y
            return _Cut.apply(
                y, self._harms.anchor, functools.partial(self._hear, visit, next(places))
            )  # type: ignore[no-any-return]

        return internals.tree_map_only(Tensor, cut, output)

    def _go_back_through(self, visit: _Visit) -> None:
        leaves: dict[int, tuple[_Input, Tensor]] = {}

        def restore(kept: _Input) -> Tensor:
            if kept.handle is None:
                return kept.values()
            return leaves.setdefault(id(kept), (kept, kept.values().requires_grad_()))[1].clone()

        args, kwargs = internals.tree_map_only(
            _Input, restore, (visit.step.args, visit.step.kwargs)
        )
        outputs, anchor = (
            _floating(replace(visit.step, args=args, kwargs=kwargs).run()),
            self._harms.anchor,
        )

        for draw, waiting in visit.gradients.items():
            self._harms.draw = draw
            pairs = [
                (outputs[at], kept()) for at, kept in waiting.items() if outputs[at].requires_grad
            ]
            if not pairs:
                continue

            ends, gradients = zip(*pairs, strict=True)
            starts = [anchor, *(leaf for _, leaf in leaves.values())]
            found = torch.autograd.grad(ends, starts, gradients, draw.left > 0, allow_unused=True)
            for (kept, _), gradient in zip(leaves.values(), found[1:], strict=True):
                if gradient is not None and kept.handle is not None:
                    kept.gradients.append(gradient)
                    torch.autograd.grad(kept.handle, anchor, retain_graph=True, allow_unused=True)

    def backward(self) -> None:
        """In each block the batches keep their order, as they do in a resident model."""
        total = len(self._visits)
        while self._visits:
            block, visits = self._visits[-1].step.block, []
            while self._visits and self._visits[-1].step.block is block:
                visits.append(self._visits.pop())

            progress(
                total - len(self._visits) - len(visits), total, "Going back through the blocks"
            )
            self._lockstep.enter(block, -1)
            for visit in sorted(visits, key=lambda visit: visit.step.batch):
                if visit.gradients:
                    self._go_back_through(visit)
                visit.gradients.clear()
                visit.step.args, visit.step.kwargs = (), {}
        self._lockstep.enter(None)


def by_blocks(
    lockstep: Lockstep, count: int, batches: Callable[[], Iterator[Any]], harms: Harms, name: str
) -> None:
    with replacing(lockstep, "parking_share", 0.4):
        walk = _Walk(lockstep, harms, count)
        with replacing(lockstep, "run_block", walk.forward):
            passes.by_batches(batches, harms, name)
        walk.backward()
