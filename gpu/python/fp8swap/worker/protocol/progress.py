"""Tells the workbench how far the work has come, a few times a second."""

import contextlib
import threading
from collections.abc import Iterator

from ..._evaluation import progress as _progress
from ..evaluation.current import evaluation
from .channel import Channel

_INTERVAL = 0.1


class Reporter:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._told: tuple[float, str] | None = None
        _progress.listeners.append(self._hear)

    def _hear(self, done: float, total: float, label: str) -> None:
        self._told = (done / total if total > 0 else 0.0, str(label))

    @contextlib.contextmanager
    def stage(self, label: str, expected_calls: int = 0) -> Iterator[None]:
        """Without word from the evaluator, progress is the share of expected calls made."""
        finished = threading.Event()

        def send() -> None:
            share = evaluation.calls / expected_calls if expected_calls else -1.0
            share, told_label = self._told or (share, "")
            self._channel.send("progress", label=told_label or label, share=float(min(1.0, share)))

        def tick() -> None:
            while not finished.wait(_INTERVAL):
                send()

        self._told = None
        send()
        ticker = threading.Thread(target=tick, name="fp8swap progress", daemon=True)
        ticker.start()
        try:
            yield
        finally:
            finished.set()
            ticker.join()
