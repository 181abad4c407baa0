"""The evaluator for `--eval FILE`. The demo is such a file."""

import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType

from ..evaluation.request import Request
from ..faults import Refusal
from ..instrumenting.overlay import Overlay
from .loaded import LoadedEvaluator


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


class FileEvaluator(LoadedEvaluator):
    def __init__(self, overlay: Overlay, request: Request, path: str) -> None:
        def load() -> ModuleType:
            sys.path.insert(len(overlay.import_roots), os.path.dirname(path))
            return _import_file(path)

        super().__init__(overlay, request, load)
