"""Runs a model's own forward code on many batches in step.

Each batch has a lane, which stops at every block. When all have stopped, the block is loaded and
serves them all. A lane runs only the few lines between the model's parts: the parts themselves run
on the main thread, which alone has cuBLAS's working memory. A block that is called outside any lane
is simply loaded, so results never depend on this order.
"""

import contextlib
import contextvars
import functools
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

import torch
from torch import nn

from ..._emu import noise
from ..._evaluation.progress import progress
from ..._runtime.scopes import running, scope_of
from ..._runtime.weights import parameter_behind
from .. import internals, memory
from ..evaluation.current import Selection, evaluation
from .lanes import Lane, current_lane
from .parking import Parking
from .sharing import PlainBlocks
from .steps import Step

T = TypeVar("T")

_MOST_PLANS = 8


class Weights(Protocol):
    most_bytes: int  # that the blocks take at a time

    def load(self, block: nn.Module, following: nn.Module | None) -> None: ...

    def drop(self, block: nn.Module) -> None: ...


@dataclass(eq=False)
class _Plan:
    number: int = 0
    selection: Selection | None = None  # while another plan's is in use


@dataclass(eq=False)
class _Runner:
    lane: Lane
    plan: _Plan
    batch: int  # -1 for one that evaluates a plan
    draws: dict[int, int] = field(default_factory=dict)
    storages: weakref.WeakSet[Any] = field(default_factory=weakref.WeakSet)  # that its blocks got
    restore: Callable[[], None] | None = None


def find_blocks(module: nn.Module) -> Iterator[nn.Module]:
    """The items of its outermost lists that are more than one operation."""
    for name, child in module.named_children():
        is_list = isinstance(child, nn.ModuleList | nn.ModuleDict)
        if name.isdigit() and not is_list and next(child.children(), None) is not None:
            yield child
        else:
            yield from find_blocks(child)


def _parts_of(module: nn.Module, blocks: set[nn.Module]) -> Iterator[nn.Module]:
    """The blocks, and the largest modules that hold none."""
    for child in module.children():
        if child in blocks or blocks.isdisjoint(child.modules()):
            yield child
        else:
            yield from _parts_of(child, blocks)


class Lockstep:
    """Without `weights`, the model is resident."""

    def __init__(
        self, model: nn.Module, device: torch.device, folder: Path, weights: Weights | None = None
    ) -> None:
        self.blocks = list(dict.fromkeys(find_blocks(model)))
        self._model, self._device, self._folder, self._weights = model, device, folder, weights
        self._present: nn.Module | None = None
        self._runners: dict[Lane, _Runner] = {}
        self._plan, self._plain = _Plan(), PlainBlocks()
        self._done = self._total = self._bytes_of_a_plan = 0
        self._label = ""
        self.parking_share = 1.0  # of the room, where something else keeps activations too
        self.run_block: Callable[[Step], Any] = Step.run

    @contextlib.contextmanager
    def attached(self) -> Iterator[None]:
        blocks = set(self.blocks)
        with contextlib.ExitStack() as stack:
            for part in dict.fromkeys(_parts_of(self._model, blocks)):
                wrapper = functools.partial(self._call, part if part in blocks else None)
                stack.enter_context(internals.wrapping_calls(part, wrapper))
            yield

    def _call(self, block: nn.Module | None, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (lane := current_lane()) is None:
            self.enter(block or self._present)
            return function(*args, **kwargs)

        place = contextvars.copy_context(), running.scope, torch.is_grad_enabled()
        return lane.ask(Step(block, self._runners[lane].batch, function, args, kwargs, *place))

    def enter(self, block: nn.Module | None, direction: int = 1) -> None:
        if block is self._present:
            return

        left, self._present = self._present, None
        if left is not None and evaluation.observer:
            evaluation.observer.leave_block(left)
        if left is not None and self._weights:
            for layer in (x for part in left.modules() for x in scope_of(part).layers.values()):
                layer.forget_weights()
            self._weights.drop(left)

        if block is not None and self._weights:
            following = self.blocks.index(block) + direction
            self._weights.load(
                block, self.blocks[following] if 0 <= following < len(self.blocks) else None
            )
        self._present = block

    def room(self) -> int:
        """On the device, for activations that wait. The rest is for the work on one batch."""
        blocks = self._weights.most_bytes if self._weights and self._device.type != "cpu" else 0
        return (memory.free(self._device) - blocks) // 2

    def new_parking(self, share: float = 1) -> Parking:
        return Parking(self._device, self._folder, int(share * self.room()))

    def plans_at_once(self) -> int:
        return max(1, min(_MOST_PLANS, self.room() // max(self._bytes_of_a_plan, 1)))

    def _switch_to(self, plan: _Plan) -> None:
        if plan is not self._plan:
            self._plan.selection, self._plan = evaluation.exchange(plan.selection), plan

    def _answer(self, runner: _Runner) -> list[Any]:
        step = runner.lane.wish
        if not isinstance(step, Step):
            return [None, None]
        try:
            if step.block is None:
                return [step.run(), None]

            self._done += 1
            progress(min(self._done, self._total - 1), self._total, self._label)
            return [self._plain.run(step) if runner.plan.number else self.run_block(step), None]
        except Exception as error:
            return [None, error]

    def _park(self, runner: _Runner, step: Step) -> None:
        tensors = (x for x in step.tensors() if parameter_behind(x) is None)
        runner.storages |= {x.untyped_storage() for x in tensors} - self._lasting

        size = sum(storage.nbytes() for storage in runner.storages)
        if not runner.batch and runner.plan.number <= 1:
            size *= sum(
                each.plan is runner.plan and each.batch >= 0 for each in self._runners.values()
            )
            if size > self._bytes_of_a_plan:
                self._parking.check_room(size)
                self._bytes_of_a_plan = size
        runner.restore = self._parking.park(list(runner.storages))

    def _advance(self, runner: _Runner) -> None:
        """Up to its next block."""
        self._switch_to(runner.plan)
        noise.restore(runner.draws)
        if runner.restore:
            runner.restore()
            runner.restore = None

        runner.lane.resume(self._answer(runner))
        while isinstance(runner.lane.wish, Step) and runner.lane.wish.block is None:
            runner.lane.resume(self._answer(runner))

        runner.draws = noise.save()
        if isinstance(runner.lane.wish, Step):
            self._park(runner, runner.lane.wish)

    def _can_go_on(self, lane: Lane) -> bool:
        if isinstance(lane.wish, Step):
            return lane.wish.block is self._present
        return not lane.is_done and (lane.wish is None or lane.wish.is_done)

    def _drive(self, wanted: Lane) -> None:
        """The earliest batch goes first, so that only one batch's logits exist at a time."""
        while not wanted.is_done:
            ready = (each for lane, each in self._runners.items() if self._can_go_on(lane))
            if runner := next(ready, None):
                self._advance(runner)
            else:
                self.enter(
                    next(lane.wish.block for lane in self._runners if isinstance(lane.wish, Step))
                )

    def _results(self, runners: list[_Runner]) -> Iterator[Any]:
        caller = current_lane()
        if caller is None:
            self.enter(None)
            self._parking, self._done, self._total = self.new_parking(self.parking_share), 0, 0
            self._lasting = {x.untyped_storage() for x in self._model.buffers()}

        self._total += len(self.blocks) * sum(each.batch >= 0 for each in runners)
        in_order = sorted(
            [*self._runners.values(), *runners], key=lambda each: (each.batch, each.plan.number)
        )
        self._runners = {each.lane: each for each in in_order}
        try:
            for runner in runners:
                if not runner.lane.is_done:
                    caller.ask(runner.lane) if caller else self._drive(runner.lane)
                del self._runners[runner.lane]
                yield runner.lane.take_result()
            if caller is None:
                self.enter(None)
        finally:
            if caller is None:
                self._abandon_all()

    def _abandon_all(self) -> None:
        for lane in list(self._runners):
            lane.abandon()
        self._runners, self._plain = {}, PlainBlocks()

    def each_batch(self, jobs: Sequence[Callable[[], T]], label: str = "") -> Iterator[T]:
        """Their results, in order."""
        self._label = label
        return self._results(
            [_Runner(Lane(job, self._device), self._plan, batch) for batch, job in enumerate(jobs)]
        )

    def each_plan(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        """Each is a whole evaluation. Their batches all go through the blocks together."""
        outer, plans = self._plan, [_Plan(number + 1) for number in range(len(jobs))]
        try:
            return list(
                self._results(
                    [
                        _Runner(Lane(job, self._device), plan, -1)
                        for job, plan in zip(jobs, plans, strict=True)
                    ]
                )
            )
        finally:
            self._switch_to(outer)
            for plan in plans:
                for site in plan.selection["switches"].values() if plan.selection else ():
                    site.release()
