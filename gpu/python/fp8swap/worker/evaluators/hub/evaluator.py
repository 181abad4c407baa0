"""The evaluator for `--hf`. What imports transformers is imported once the overlay can serve it."""

import functools
from typing import TYPE_CHECKING, Any

import torch

from ...._calibration.deriving import Sharing
from ...digests import digest_of
from ...evaluation.current import evaluation
from ...evaluation.outputs import Outputs
from ...evaluation.request import Findings, Request
from ...faults import Refusal
from ...instrumenting.overlay import Overlay
from ...observers.calibrating.calibrator import wanting_values
from ...observers.estimating import passes, reverse
from ...observers.estimating.estimator import Way
from ..loaded import LoadedEvaluator
from . import loading
from .bfloat16 import rounding_outputs

if TYPE_CHECKING:
    from .built_in import BuiltIn


class HubEvaluator(LoadedEvaluator):
    knows_its_data = True
    _module: "BuiltIn"

    def __init__(self, overlay: Overlay, request: Request, options: dict[str, Any]) -> None:
        super().__init__(overlay, request, lambda: loading.load(options, evaluation.paused))
        for note in self._module.notes:
            evaluation.note(note)

        self._paths: dict[int, list[str]] = {}  # of the layers that each site has run
        self._checkpoint = None
        self.can_calibrate = bool(self._module.CALIBRATION)
        if self._module.quantised:
            from ...checkpoints.reading import Checkpoint

            self._checkpoint = Checkpoint(self._module.quantised, self._module.model)
            evaluation.given_values = self._checkpoint.values_for
            evaluation.note(self._checkpoint.describe_worst())

    @property
    def is_streamed(self) -> bool:
        return self._module.is_streamed

    def _digest_settings(self) -> str:
        return self._module.digest_settings()

    def describe(self) -> dict[str, Any]:
        return super().describe() | {
            "weights_not_run": self._module.weights_not_run,
            "plans_at_once": self._module.lockstep.plans_at_once() if self.is_streamed else 1,
            "revision": self._module.commit or "",
            "stored_recipes": self._checkpoint.recipes() if self._checkpoint else {},
        }

    def run(self, request: Request, paths: list[str]) -> tuple[Outputs, Findings]:
        outputs, found = super().run(request, paths)
        if self.is_streamed and request.is_baseline and outputs.is_spoilt():
            raise Refusal(
                "The streamed baseline is NaN. Either the model is broken in this --dtype, or it "
                "uses a block's weights outside that block, and so cannot be streamed."
            )
        for seen in found.sites:
            self._paths.setdefault(seen["site"], [layer["path"] for layer in seen["layers"]])
        return outputs, found

    def run_together(self, requests: list[Request]) -> list[tuple[Outputs, Findings]]:
        return self._module.lockstep.each_plan(
            [functools.partial(self.run, each, []) for each in requests]
        )

    def run_in_bfloat16(self) -> Outputs | None:
        if self._module.model.dtype != torch.float32 or self._module.batches is None:
            return None
        with rounding_outputs(self._module.model):
            return self.run(Request(), [])[0]

    def digest_calibration(self) -> str:
        return digest_of(self.digest, self._module.digest_calibration())

    def has_stored_values(self, request: Request) -> bool:
        return self._checkpoint is not None and all(
            site in self._paths and self._checkpoint.covers(rules, self._paths[site])
            for site, rules in wanting_values(request).items()
        )

    def engine_limits(self, paths: list[str]) -> dict[str, dict[str, Any]]:
        from ...checkpoints.engine import Layout

        model, source = self._module.original.model, self._module.original.source
        layout, modules = Layout(model, source.tensors.shapes), dict(model.named_modules())
        return {path: layout.limits_of(path) for path in paths if path in modules}

    def ways_to_estimate(self) -> list[Way]:
        module = self._module
        if module.batches is None:
            return [] if self.is_streamed else super().ways_to_estimate()
        if self.is_streamed:
            return [
                functools.partial(
                    reverse.by_blocks, module.lockstep, module.batch_count, module.batches
                )
            ]
        return [functools.partial(passes.by_batches, module.batches)]

    def export(self, message: dict[str, Any], request: Request, sharing: Sharing) -> dict[str, Any]:
        from ...checkpoints.writing import export

        evaluation.begin(request)
        return export(
            message, self._module.original, sharing, digest_of(self.digest, vars(request))
        )
