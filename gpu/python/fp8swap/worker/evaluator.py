"""Loads an `--eval` file, and calls it from the same seeds every time."""

import importlib.machinery
import importlib.util
import os
import random
import sys
from collections.abc import Callable
from typing import Any

import torch

from .._noise import rewind
from .faults import Refusal
from .outputs import Outputs, collect

_SEED = 0


def _seed() -> None:
    rewind()
    random.seed(_SEED)
    torch.manual_seed(_SEED)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(_SEED)


class Evaluator:
    def __init__(self, path: str, import_roots: list[str]) -> None:
        # The workspace comes first, so that the copy on screen is the one that runs.
        sys.path[:0] = [*import_roots, os.path.dirname(path)]
        sys.argv = [path]

        stem = os.path.splitext(os.path.basename(path))[0]
        name = stem if stem.isidentifier() and stem not in sys.modules else "fp8swap_evaluator"
        loader = importlib.machinery.SourceFileLoader(name, path)
        spec = importlib.util.spec_from_file_location(name, path, loader=loader)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)

        _seed()
        loader.exec_module(module)
        if not callable(getattr(module, "evaluate", None)):
            raise Refusal(
                f"{path} defines no evaluate(). Add `def evaluate():`, returning a number, "
                "a tensor, or a dict of both."
            )
        self._evaluate: Callable[[], Any] = module.evaluate

    def __call__(self) -> Outputs:
        _seed()
        return collect(self._evaluate())
