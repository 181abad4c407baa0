"""The worker's own errors, and text for any other that points at the user's own lines."""

import os
import sys
import threading
import traceback
from collections.abc import Iterable

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_MOST_FRAMES = 40


class Refusal(Exception):
    """A fault whose message says it all, so no traceback is shown."""


class Conclusive(Refusal):
    """A failure that has nothing to do with counting FLOPs, so that another try would not help."""


class Outdated(Refusal):
    """An input has changed since the baseline, which must be measured again."""


def is_machinery(filename: str) -> bool:
    return filename.startswith((_PACKAGE, "<frozen importlib")) or filename == "<string>"


def _format_frames(frames: Iterable[traceback.FrameSummary]) -> str:
    """Leaves out the column markers, which would refer to the instrumented text."""
    shown = [frame for frame in frames if not is_machinery(frame.filename)]
    if len(shown) > _MOST_FRAMES:
        shown[_MOST_FRAMES // 2 : -_MOST_FRAMES // 2] = []

    plain = [(frame.filename, frame.lineno or 0, frame.name, frame.line) for frame in shown]
    return "".join(traceback.StackSummary.from_list(plain).format())


def describe_exception(error: BaseException, doing: str) -> str:
    if isinstance(error, Refusal):
        return str(error)

    summary = "".join(traceback.format_exception_only(error)).rstrip()
    text = f"The evaluator raised {type(error).__name__} while {doing}.\n"
    text += _format_frames(traceback.extract_tb(error.__traceback__)) + summary
    if type(error).__name__ == "OutOfMemoryError":
        text += "\nThe GPU is full. Evaluate in smaller batches, or use --device cpu."
    if error.__cause__ is not None:
        text += "\nIt was caused by " + traceback.format_exception_only(error.__cause__)[-1]
    return text.rstrip()


def describe_main_thread() -> str:
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    return _format_frames(traceback.extract_stack(frame)).rstrip() if frame else ""
