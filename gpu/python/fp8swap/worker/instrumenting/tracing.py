"""Notices when TorchScript or FX captures instrumented code, where a toggle cannot reach it."""

import functools
import sys
from typing import Any

import torch
import torch.fx

from ..evaluation.current import evaluation
from .overlay import NAME


def _watch_scripting() -> None:
    parse: Any = getattr(getattr(torch.jit, "frontend", None), "parse_def", None)
    if parse is None:
        return

    def parse_def(function: Any) -> Any:
        if NAME in getattr(getattr(function, "__code__", None), "co_names", ()):
            evaluation.note(
                f"TorchScript compiled {function.__qualname__} from its original source. "
                "Its sites are not emulated, and a patch that swaps them will not script."
            )
        return parse(function)

    torch.jit.frontend.parse_def = parse_def


def _watch_tracing(owner: Any, name: str, tool: str) -> None:
    trace = getattr(owner, name, None)
    if trace is None:  # newer PyTorch has dropped TorchScript
        return

    @functools.wraps(trace)
    def watched(*args: Any, **kwargs: Any) -> Any:
        if not sys._getframe(1).f_globals.get("__name__", "").startswith("torch._"):  # Inductor
            evaluation.note(
                f"The evaluator uses {tool}. Traced code keeps the state that it was traced in, "
                "so check the result with --verify, or evaluate the model without tracing."
            )
        return trace(*args, **kwargs)

    setattr(owner, name, watched)


def watch() -> None:
    _watch_scripting()
    _watch_tracing(torch.jit, "trace", "torch.jit.trace")
    _watch_tracing(torch.fx, "symbolic_trace", "torch.fx.symbolic_trace")
