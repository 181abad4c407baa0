"""What an evaluation asks of its observer."""

import contextlib
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import torch

from ..._ops.calls import Call
from .request import Findings

Spell = Callable[[str], str]  # gives a file the path by which the workbench knows it

# Whether the batch under way takes the same path through the model as earlier ones have.
is_routine: ContextVar[bool] = ContextVar("is_routine", default=False)


def without_compiler() -> contextlib.AbstractContextManager[Any]:
    """Compiled code cannot be observed, and fails where it insists on a whole graph."""
    set_stance = getattr(torch.compiler, "set_stance", None)
    return set_stance("force_eager") if set_stance else contextlib.nullcontext()


class Observer:
    def __call__(self, call: Call) -> Any:
        """It is handed each call at a site, and runs it."""
        raise NotImplementedError

    def watching(self) -> contextlib.AbstractContextManager[Any]:
        """What holds while the model runs."""
        return contextlib.nullcontext()

    def leave_block(self, block: torch.nn.Module) -> None:
        """Where batches run in step: all have been through it, and its weights are about to go."""

    def forget(self) -> None:
        """In a forked process, whose parent reports what came before."""

    def report(self, found: Findings, spell: Spell) -> None:
        """Adds what it has seen so far."""

    def conclude(self) -> None:
        """At the end of a run that succeeded."""
