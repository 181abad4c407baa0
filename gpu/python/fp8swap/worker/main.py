"""The worker's loop. docs/architecture.md lists the messages."""

import faulthandler
import gc
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from . import bytecode
from .faults import Outdated, Refusal, describe_exception
from .protocol.channel import Channel, Message

if TYPE_CHECKING:
    from .protocol.session import Session

PROTOCOL = 3

_OLDEST_TORCH = "2.4.0a0"  # PyTorch's version string compares as a version


def import_torch() -> None:
    try:
        import torch
    except (ImportError, OSError) as error:
        missing = isinstance(error, ModuleNotFoundError) and error.name == "torch"
        fault = "No PyTorch" if missing else f"PyTorch does not load ({error})"
        raise Refusal(
            f"{fault} in {sys.executable}. Pass --python, "
            f"or run: {sys.executable} -m pip install torch"
        ) from None

    if torch.__version__ < _OLDEST_TORCH:
        raise Refusal(
            f"PyTorch {torch.__version__} in {sys.executable} is too old; fp8swap needs 2.4. "
            f"Pass --python, or run: {sys.executable} -m pip install --upgrade torch"
        )


class _Worker:
    _session: "Session"

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def load(self, message: Message) -> Message:
        if message.get("protocol") != PROTOCOL:
            raise Refusal(
                "The fp8swap program and its Python package are from different versions. "
                "Build or install fp8swap again."
            )
        if message["device"] == "cpu":
            os.environ["CUDA_VISIBLE_DEVICES"] = ""

        bytecode.keep_in(
            Path(os.fsdecode(message["scratch"].encode("latin-1"))).parents[1] / "bytecode"
        )

        # What these imports make lives for ever, so the collector need never look at it.
        gc.disable()
        import_torch()
        from .protocol.session import Session

        gc.freeze()
        gc.enable()

        self._session = Session(self._channel, message)
        return self._session.loaded()

    def answer(self, message: Message) -> Message:
        """Each request is the method of that name: here, or in the session that `load` began."""
        op = message["op"]
        return getattr(self if hasattr(self, op) else self._session, op)(message)

    def time_frozen(self, message: Message) -> Message:
        from .protocol.speed import time_frozen

        return time_frozen(self._channel, message)

    def doctor(self, message: Message) -> Message:
        from .protocol.doctor import examine

        return {"findings": list(examine(import_torch))}


def main() -> None:
    channel = Channel()
    worker = _Worker(channel)
    faulthandler.enable(all_threads=False)
    channel.send("ready", protocol=PROTOCOL)

    while True:
        message = channel.next_request()
        try:
            channel.send("done", **worker.answer(message))
        except BaseException as error:  # sys.exit() in an evaluator is reported too
            if not channel.connected:
                raise
            doing = "loading" if message["op"] == "load" else "running"
            text = describe_exception(error, doing)
            channel.send("error", message=text, outdated=isinstance(error, Outdated))
