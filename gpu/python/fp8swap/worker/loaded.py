"""An evaluator that lives in this process, and keeps its model loaded."""

from typing import Any

from . import captures, layers, probe, watching
from .evaluator import Evaluator
from .orders import Findings, Orders
from .outputs import Outputs
from .overlay import Overlay


class LoadedModel:
    is_cold = False

    def __init__(
        self, overlay: Overlay, path: str, options: dict[str, Any] | None, recipes: dict[int, str]
    ) -> None:
        self._overlay = overlay
        captures.watch()
        overlay.install(probe)

        with watching.following(Orders(recipes, watches=True)):
            self._evaluator = Evaluator(path, overlay.import_roots, options)
        self._while_loading = watching.findings().sites

    def describe(self) -> dict[str, Any]:
        early = {seen["site"] for seen in self._while_loading} | layers.stuck_sites()
        evaluator = self._evaluator
        return {"early": sorted(early), "data": evaluator.data, "holdout": evaluator.has_holdout}

    def run(self, orders: Orders, paths: list[str]) -> tuple[Outputs, Findings]:
        with watching.following(orders):
            outputs = self._evaluator(orders.holdout)

        # A site that acted only while the model loaded has run too.
        found = watching.findings()
        ran = found.calls()
        found.sites += [seen for seen in self._while_loading if seen["site"] not in ran]
        found.other_copy = self._overlay.find_other_copy(paths)
        return outputs, found
