"""An evaluator that lives in this process, and keeps its model loaded."""

import functools
import random
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch

from ..._emu.noise import rewind
from ..._runtime.models import models, name_models
from ..digests import digest_of, digest_weights
from ..evaluation.current import evaluation
from ..evaluation.outputs import Outputs, collect
from ..evaluation.report import findings
from ..evaluation.request import Findings, Request
from ..faults import Refusal
from ..instrumenting import ops, tracing
from ..instrumenting.overlay import Overlay
from ..observers import observing, origins
from ..observers.estimating import passes
from ..observers.estimating.estimator import Way
from .evaluator import Evaluator

_SEED = 0


def _seeded(function: Callable[[], Any]) -> Any:
    rewind()
    random.seed(_SEED)
    torch.manual_seed(_SEED)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(_SEED)
    return function()


class LoadedEvaluator(Evaluator):
    def __init__(self, overlay: Overlay, request: Request, load: Callable[[], Any]) -> None:
        """`load` gives what has `evaluate()`, and any other members of an evaluator's file."""
        self._overlay = overlay
        tracing.watch()
        if not overlay.sources.is_patched:
            origins.follow_building()
        overlay.install(ops)

        # The workspace comes first, so that the copy on screen is the one that runs.
        sys.path[:0] = overlay.import_roots

        evaluation.weight_cache.is_on = False  # weights are still changing
        with observing.following(replace(request, count_calls=True)):
            self._module = _seeded(load)
        self._while_loading = [seen for seen in findings(overlay.spell).sites if seen["device"]]
        evaluation.weight_cache.is_on = True
        if not overlay.sources.is_patched:
            name_models()

        self._settings = self._digest_settings()
        self._weights = "" if self.is_streamed else digest_weights(models())
        self.is_plain = not request.recipes
        self.can_calibrate = self._defines("calibrate")
        self.decode = self._module.decode if self._defines("decode") else None

    @property
    def digest(self) -> str:
        """Streamed weights are digested as they are first read."""
        self._weights = self._weights or digest_weights(models())
        return digest_of(self._weights, self._settings)

    def _digest_settings(self) -> str:
        """Of all but the weights that decides what the model computes, where that is known."""
        return ""

    def _defines(self, name: str) -> bool:
        return callable(getattr(self._module, name, None))

    def _text(self, name: str) -> str:
        value = getattr(self._module, name, None)
        return value if isinstance(value, str) else ""

    def describe(self) -> dict[str, Any]:
        return {
            "early": sorted({seen["site"] for seen in self._while_loading}),
            "data": self._text("DATA"),
            "first_sample": self._text("FIRST_SAMPLE"),
            "holdout": self._defines("holdout"),
            "weights_not_run": 0,
            "revision": "",
            "stored_recipes": {},
        }

    def _evaluate(self, request: Request) -> Outputs:
        if request.holdout:
            evaluation.weight_cache.watch_again()
        with observing.following(request):
            evaluate = self._module.holdout if request.holdout else self._module.evaluate
            outputs = collect(_seeded(evaluate))
        evaluation.conclude()
        return outputs

    def _evaluate_in_any_memory(self, request: Request) -> Outputs:
        try:
            return self._evaluate(request)
        except torch.cuda.OutOfMemoryError:
            if not evaluation.weight_cache.is_on or not request.recipes:
                raise

        evaluation.weight_cache.is_on = False
        evaluation.begin(Request())  # which lets go of the rounded weights
        return self._evaluate(request)

    def run(self, request: Request, paths: list[str]) -> tuple[Outputs, Findings]:
        outputs = self._evaluate_in_any_memory(request)
        found = findings(self._overlay.spell)

        # A site that acted only while the model loaded has run too.
        ran = found.calls()
        found.sites += [
            seen | {"device": ""} for seen in self._while_loading if seen["site"] not in ran
        ]
        found.other_copy = self._overlay.find_other_copy(paths)
        return outputs, found

    def write(self, request: Request) -> str:
        if not self._defines("write"):
            return ""
        with observing.following(request.plain()):
            text = _seeded(self._module.write)
        if not isinstance(text, str):
            raise Refusal(f"write() returned {type(text).__name__}. Return a string.")
        return text

    def calibration_data(self) -> str:
        return self._text("CALIBRATION") or "the evaluator's calibrate()"

    def run_calibration(self, request: Request, baseline: Outputs) -> Findings:
        if not self.can_calibrate:
            raise Refusal(
                "amax=static, fit=weighted, fit=gptq and smooth= need calibration, and the "
                "evaluator defines no calibrate(). Add `def calibrate():`, which runs the model "
                "over samples that evaluate() does not use."
            )

        evaluation.weight_cache.watch_again()
        with observing.following(request):
            _seeded(self._module.calibrate)
        evaluation.conclude()
        return findings(self._overlay.spell)

    def ways_to_estimate(self) -> list[Way]:
        evaluate = functools.partial(_seeded, self._module.evaluate)
        return [functools.partial(way, evaluate) for way in (passes.at_once, passes.by_model_calls)]
