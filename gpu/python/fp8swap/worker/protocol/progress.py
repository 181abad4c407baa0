"""Tells the workbench how far the work has come, a few times a second."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from ..._evaluation import progress as _progress
from ..evaluation.current import evaluation
from .channel import Channel, Message

_INTERVAL = 0.1
_PREVIEW_INTERVAL = 0.2
_UNKNOWN = -1.0


def _paced(share: float) -> float:
    """From the share of the expected time. Work that is late slows down, and never reaches 1."""
    return share if share < 0.8 else 1 - 0.2 * 0.8 / share


class Reporter:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._told: tuple[float, float, str] | None = None
        self.preview: Callable[[], Message | None] = lambda: None
        _progress.listeners.append(self._hear)

    def _hear(self, done: float, total: float, label: str) -> None:
        self._told = (done, total, str(label)) if total > 0 else (0, 1, str(label))

    @contextlib.contextmanager
    def stage(
        self,
        label: str,
        calls: int = 0,
        seconds: float = 0,
        first_step: Callable[[], float] = float,
    ) -> Iterator[None]:
        """Progress is the share of the expected calls made, or else of the expected seconds.

        Where the evaluator tells its steps, it stays within the present one. With nothing
        expected, `first_step` gives the share that is done of the first.
        """
        finished, started = threading.Event(), time.perf_counter()

        def send(made: int) -> None:
            done, total, told_label = self._told or (0, 1, "")
            if calls and made:
                share = made / calls
            elif seconds:
                share = _paced((time.perf_counter() - started) / seconds)
            else:
                share = first_step() / total if self._told else 0

            share = min(max(share, done / total), (done + 1) / total, 1)
            self._channel.send(
                "progress", label=told_label or label, share=float(share or _UNKNOWN)
            )

        def tick() -> None:
            while not finished.wait(_INTERVAL):
                if preview := self.preview():
                    self._channel.send("progress", **preview)
                    finished.wait(_PREVIEW_INTERVAL)
                else:
                    send(evaluation.calls)

        self._told = None
        send(0)
        ticker = threading.Thread(target=tick, name="fp8swap progress", daemon=True)
        ticker.start()
        try:
            yield
        finally:
            finished.set()
            ticker.join()
