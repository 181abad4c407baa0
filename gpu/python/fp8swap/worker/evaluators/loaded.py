"""An evaluator that lives in this process, and keeps its model loaded."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch

from ..._calibration.deriving import Sharing
from ..._runtime.models import models, name_models
from ..digests import digest_of, digest_weights
from ..evaluation.current import evaluation
from ..evaluation.outputs import Outputs
from ..evaluation.request import Findings, Request
from ..evaluation.weight_cache import weight_cache
from ..faults import Refusal
from ..instrumenting import ops, tracing
from ..instrumenting.overlay import Overlay
from ..observers import observing, parts
from ..observers.calibrating.calibrator import wanting_values
from ..observers.estimating.estimator import estimate
from .file import Evaluator

if TYPE_CHECKING:
    from ..checkpoints.reading import Checkpoint
    from ..checkpoints.source import Source


class LoadedModel:
    is_cold = False

    def __init__(
        self, overlay: Overlay, path: str, options: dict[str, Any] | None, request: Request
    ) -> None:
        self._overlay = overlay
        tracing.watch()
        if not overlay.sources.is_patched:
            parts.install()
        overlay.install(ops)

        weight_cache.is_on = False  # weights are still changing
        with observing.following(replace(request, count_calls=True)):
            self._evaluator = Evaluator(path, overlay.import_roots, options)
        self._while_loading = [
            seen for seen in observing.findings(self._overlay.spell).sites if seen["device"]
        ]
        weight_cache.is_on = True
        if not overlay.sources.is_patched:
            name_models()

        built_in = self._evaluator.built_in
        settings = built_in.digest_settings() if built_in else ""
        self.digest = digest_of(digest_weights(models()), settings)
        self.is_plain = not request.recipes  # a plan that acts as it loads may change its weights

        self._paths: dict[int, list[str]] = {}  # of the layers that each site has run
        self._checkpoint: Checkpoint | None = None
        if self._evaluator.quantised:
            self._open_checkpoint(self._evaluator.quantised)

    def _open_checkpoint(self, source: "Source") -> None:
        from ..checkpoints.reading import Checkpoint  # which imports transformers

        self._checkpoint = checkpoint = Checkpoint(source, self._evaluator.model)
        evaluation.given_values = checkpoint.values_for
        evaluation.note(checkpoint.describe_worst())

    def has_stored_values(self, request: Request) -> bool:
        """Whether a quantised checkpoint has all that calibration would give this selection."""
        return self._checkpoint is not None and all(
            site in self._paths and self._checkpoint.covers(rules, self._paths[site])
            for site, rules in wanting_values(request).items()
        )

    def describe(self) -> dict[str, Any]:
        early, evaluator = sorted({seen["site"] for seen in self._while_loading}), self._evaluator
        return {
            "early": early,
            "data": evaluator.data,
            "first_sample": evaluator.first_sample,
            "weights_not_run": evaluator.built_in.weights_not_run if evaluator.built_in else 0,
            "revision": (evaluator.built_in and evaluator.built_in.commit) or "",
            "holdout": evaluator.has_holdout,
            "stored_recipes": self._checkpoint.recipes() if self._checkpoint else {},
        }

    def _evaluate(self, request: Request) -> Outputs:
        if request.holdout:
            weight_cache.watch_again()
        with observing.following(request):
            outputs = self._evaluator(request.holdout)
        weight_cache.conclude()
        return outputs

    def _evaluate_in_any_memory(self, request: Request) -> Outputs:
        try:
            return self._evaluate(request)
        except torch.cuda.OutOfMemoryError:
            if not weight_cache.is_on or not request.recipes:
                raise

        weight_cache.is_on = False
        evaluation.begin(Request())  # which lets go of the rounded weights
        return self._evaluate(request)

    def run(self, request: Request, paths: list[str]) -> tuple[Outputs, Findings]:
        outputs, found = (
            self._evaluate_in_any_memory(request),
            observing.findings(self._overlay.spell),
        )

        for seen in found.sites:
            self._paths.setdefault(seen["site"], [layer["path"] for layer in seen["layers"]])

        # A site that acted only while the model loaded has run too.
        ran = found.calls()
        found.sites += [
            seen | {"device": ""} for seen in self._while_loading if seen["site"] not in ran
        ]
        found.other_copy = self._overlay.find_other_copy(paths)
        return outputs, found

    def digest_calibration(self) -> str | None:
        """Of the model and the calibration data, where that is known without a pass."""
        built_in = self._evaluator.built_in
        return digest_of(self.digest, built_in.digest_calibration()) if built_in else None

    def calibration_data(self) -> str:
        return self._evaluator.calibration_data or "the evaluator's calibrate()"

    def run_calibration(self, request: Request, baseline: Outputs) -> Findings:
        if self._evaluator.calibrate is None:
            raise Refusal(
                "amax=static, fit=gptq and smooth= need calibration, and the evaluator defines no "
                "calibrate(). Add `def calibrate():`, which runs the model over samples that "
                "evaluate() does not use."
            )

        weight_cache.watch_again()
        with observing.following(request):
            self._evaluator.calibrate()
        weight_cache.conclude()
        observing.conclude()
        return observing.findings(self._overlay.spell)

    def add_engine_limits(self, found: Findings) -> None:
        """To the baseline's layers, for a model that has a checkpoint."""
        if (built_in := self._evaluator.built_in) is None:
            return

        from ..checkpoints.engine import Layout  # which imports transformers

        model, source = built_in.original.model, built_in.original.source
        layout, paths = Layout(model, source.tensors.shapes), dict(model.named_modules())
        for layer in (layer for seen in found.sites for layer in seen["layers"]):
            if layer["weight"] and layer["path"] in paths:
                layer |= layout.limits_of(layer["path"])

    def export(self, message: dict[str, Any], request: Request, sharing: Sharing) -> dict[str, Any]:
        from ..checkpoints.writing import export  # which imports transformers

        evaluation.begin(request)
        return export(message, self._evaluator.built_in.original, sharing)

    def estimate(
        self, request: Request, recipes: list[str | None], baseline: Outputs
    ) -> dict[str, Any]:
        return estimate(self._evaluator, request, recipes, baseline)
