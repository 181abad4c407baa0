"""Numbers the steps of delayed scaling, so that the backward pass can find its forward call's."""

import contextlib
import threading
from collections.abc import Iterator

import torch
from torch import Tensor

from .._emu import noise


class _Replay(threading.local):
    pinned: int | None = None  # the time of the call whose gradients are being computed
    is_measured = False  # the gradient of that call, by its other backward product
    repeating: int | None = None  # how far activation checkpointing has repeated a forward pass


class Clock:
    def __init__(self) -> None:
        self._time, self._replay = 0, _Replay()

    def tick(self) -> int:
        if not self._time:
            noise.restore_with_generator(self._save, self._restore)
        self._time += 1
        return self._time - 1

    def _save(self) -> int | None:
        return self._time if torch._C._current_graph_task_id() == -1 else self._replay.repeating

    def _restore(self, time: int | None = 0) -> None:
        self._replay.repeating = time

    def now(self) -> Tensor:
        """Take it before a forward call. It is a tensor, so that a compiled graph can carry it."""
        time = self._save()
        return torch.tensor([-1 if time is None else time], device="cpu")

    @contextlib.contextmanager
    def back_at(self, then: Tensor, is_measured: bool = False) -> Iterator[None]:
        """Forward tensors are cast with the scales of the call that began `then`."""
        earlier = self._replay.pinned
        self._replay.pinned = int(then) if then.numel() and int(then) >= 0 else None
        self._replay.is_measured = is_measured
        try:
            yield
        finally:
            self._replay.pinned, self._replay.is_measured = earlier, False

    @property
    def is_gradient_measured(self) -> bool:
        return self._replay.is_measured

    def replayed_time(self) -> int | None:
        replay = self._replay
        return replay.repeating if replay.pinned is None else replay.pinned

    def pass_step(self, time: int) -> None:
        if self._replay.pinned is None:
            self._replay.repeating = time + 1


clock = Clock()
