"""Loads an evaluator, and calls it from the same seeds every time."""

import contextlib
import importlib.machinery
import importlib.util
import os
import random
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import torch

from ..._emu.noise import rewind
from ..evaluation.current import evaluation
from ..evaluation.outputs import Outputs, collect
from ..evaluation.request import Request
from ..faults import Refusal
from .hub import loading

_SEED = 0


def _seed() -> None:
    rewind()
    random.seed(_SEED)
    torch.manual_seed(_SEED)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(_SEED)


def _import_file(path: str) -> ModuleType:
    stem = os.path.splitext(os.path.basename(path))[0]
    name = stem if stem.isidentifier() and stem not in sys.modules else "fp8swap_evaluator"
    loader = importlib.machinery.SourceFileLoader(name, path)
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)

    sys.argv = [path]
    loader.exec_module(module)
    if not callable(getattr(module, "evaluate", None)):
        raise Refusal(
            f"{path} defines no evaluate(). Add `def evaluate():`, returning a number, "
            "a tensor, or a dict of both."
        )
    return module


@contextlib.contextmanager
def _without_emulation() -> Iterator[None]:
    """Code runs as it was written, and its calls are not counted."""
    before = evaluation.switches, evaluation.request
    evaluation.switches, evaluation.request = {}, Request()
    try:
        yield
    finally:
        evaluation.switches, evaluation.request = before


def _load_built_in(options: dict[str, Any]) -> Any:
    evaluator = loading.load(options, _without_emulation)
    for note in evaluator.notes:
        evaluation.note(note)
    return evaluator


class Evaluator:
    """The file at `path`, or else the built-in one for the Hugging Face model in `options`."""

    def __init__(self, path: str, import_roots: list[str], options: dict[str, Any] | None) -> None:
        # The workspace comes first, so that the copy on screen is the one that runs.
        sys.path[:0] = import_roots if options else [*import_roots, os.path.dirname(path)]

        _seed()
        self._module: Any = _load_built_in(options) if options else _import_file(path)
        self.has_holdout = callable(getattr(self._module, "holdout", None))
        self.data, self.first_sample = self._text("DATA"), self._text("FIRST_SAMPLE")
        self.built_in: Any = self._module if options else None
        self.model = self._module.model if options else None
        self.quantised = self._module.quantised if options else None
        self.batches = self._module.batches if options else None

        self.calibration_data = self._text("CALIBRATION")
        has_calibrate = callable(getattr(self._module, "calibrate", None))
        self.calibrate = self._calibrate if has_calibrate else None

    def _calibrate(self) -> None:
        _seed()
        self._module.calibrate()

    def _text(self, name: str) -> str:
        value = getattr(self._module, name, None)
        return value if isinstance(value, str) else ""

    def raw(self) -> Any:
        """What `evaluate()` returns, as it returns it."""
        _seed()
        return self._module.evaluate()

    def __call__(self, holdout: bool) -> Outputs:
        if not holdout:
            return collect(self.raw())

        _seed()
        return collect(self._module.holdout())
