"""What the session asks of an evaluator."""

import abc
from pathlib import Path
from typing import Any

from ..._calibration.deriving import Sharing
from ..evaluation.outputs import Outputs
from ..evaluation.request import Findings, Request
from ..faults import Refusal
from ..observers.estimating.estimator import Way
from ..observers.explaining.profile import Decode


class Evaluator(abc.ABC):
    is_cold = False  # it loads its model anew for each run
    is_plain = True  # no site was on as it loaded, which could have changed the weights
    knows_its_data = False  # else only a digest of the operands shows that the data has changed
    can_calibrate = True
    decode: Decode | None = None  # its tokens

    @property
    def digest(self) -> str:
        """Of its model, if that is known before a run."""
        return ""

    @property
    def is_streamed(self) -> bool:
        return False

    @abc.abstractmethod
    def run(self, request: Request, paths: list[str]) -> tuple[Outputs, Findings]:
        """`paths` are the files of the sites that are on."""

    def recall_baseline(
        self, request: Request, folder: Path, code: str
    ) -> tuple[Outputs, Findings] | None:
        """Each baseline begins here. It gives one that was kept in `folder`, if that is fresh."""
        return None

    def forget_recalled_baseline(self) -> bool:
        """Returns whether there was one."""
        return False

    def preview(self) -> dict[str, Any] | None:
        """The "label", "share" and "training" curves of a run that is under way."""
        return None

    def run_together(self, requests: list[Request]) -> list[tuple[Outputs, Findings]]:
        """In one pass over the weights, for one that describes more than one `plans_at_once`."""
        raise NotImplementedError

    @abc.abstractmethod
    def run_calibration(self, request: Request, baseline: Outputs) -> Findings:
        """Runs the model over data that is not measured."""

    @abc.abstractmethod
    def calibration_data(self) -> str:
        """What that data is, for the user."""

    def digest_calibration(self) -> str | None:
        """Of the model and the calibration data, where that is known without a pass."""
        return None

    def has_stored_values(self, request: Request) -> bool:
        """Whether a quantised checkpoint has all that calibration would give this selection."""
        return False

    def write(self, request: Request) -> str:
        """What the model writes, for the eye alone."""
        return ""

    def run_in_bfloat16(self) -> Outputs | None:
        """Where its model is wider than that, and can be run so."""
        return None

    def describe(self) -> dict[str, Any]:
        return {}

    def engine_limits(self, paths: list[str]) -> dict[str, dict[str, Any]]:
        """What a serving engine allows each of these layers, for a model that has a checkpoint."""
        return {}

    def ways_to_estimate(self) -> list[Way]:
        """The most exact first."""
        return []

    def export(self, message: dict[str, Any], request: Request, sharing: Sharing) -> dict[str, Any]:
        raise Refusal("Only a model that was opened with --hf can be exported.")
