"""Functions that can stop halfway. Each has a thread, but only one of them runs at any time."""

import queue
import threading
from collections.abc import Callable
from typing import Any

import torch

from .. import internals


class Abandoned(BaseException):
    pass


class _Here(threading.local):
    lane: "Lane | None" = None


_here = _Here()


def current_lane() -> "Lane | None":
    return _here.lane


class Lane:
    """It inherits what PyTorch keeps for each thread from the one that makes it."""

    def __init__(self, work: Callable[[], Any], device: torch.device) -> None:
        self.wish: Any = None  # what it has stopped for
        self.is_done = False
        self._outcome: tuple[Any, BaseException | None] = None, None
        self._answers: queue.SimpleQueue[list[Any]] = queue.SimpleQueue()
        self._has_stopped = threading.Semaphore(0)

        inherited = torch.is_grad_enabled(), internals.dispatch_modes(), device
        self._thread = threading.Thread(target=self._run, args=(work, *inherited), daemon=True)

    def _run(
        self, work: Callable[[], Any], has_gradients: bool, modes: list[Any], device: torch.device
    ) -> None:
        _here.lane = self
        try:
            internals.set_grad_enabled(has_gradients)
            if device.type == "cuda":
                torch.cuda.set_device(device)
            for mode in modes:
                internals.push_dispatch_mode(mode)
            self._outcome = work(), None
        except BaseException as error:
            self._outcome = None, error

        for _ in internals.dispatch_modes():
            internals.pop_dispatch_mode()
        self.is_done = True
        self._has_stopped.release()

    def resume(self, answer: list[Any]) -> None:
        """Until it asks again, or ends. `answer` is [a value, an error], and is emptied."""
        self.wish = None
        if self._thread.ident is None:
            self._thread.start()
        else:
            self._answers.put(answer)
        self._has_stopped.acquire()
        if self.is_done:
            self._thread.join()

    def ask(self, wish: Any) -> Any:
        """On its own thread."""
        self.wish = wish
        del wish
        self._has_stopped.release()
        return _unpack(self._answers.get())

    def take_result(self) -> Any:
        outcome, self._outcome = list(self._outcome), (None, None)
        return _unpack(outcome)

    def abandon(self) -> None:
        while self.wish is not None:
            self.resume([None, Abandoned()])


def _unpack(answer: list[Any]) -> Any:
    error, value = answer.pop(), answer.pop()
    if error is not None:
        raise error
    return value
