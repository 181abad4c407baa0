"""The switches that instrumented code reads, and what each site has been seen to do."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from .flops import FlopMeter


@dataclass
class Activity:
    """What one site did with floating tensors during one evaluation."""

    calls: int = 0
    flops: int = 0
    operands: str = ""
    device: str = ""


def _describe(tensors: list[Tensor]) -> str:
    shapes = " ".join(str(list(tensor.shape)).replace(" ", "") for tensor in tensors)
    return f"{str(tensors[0].dtype).removeprefix('torch.')} {shapes}"


@dataclass
class Switchboard:
    """Sites go by the numbers that the workbench gave them."""

    recipes: dict[int, str] = field(default_factory=dict)
    activity: dict[int, Activity] = field(default_factory=dict)
    compiled: dict[int, bool] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    watching: bool = False  # sites that are off are counted too
    meter: FlopMeter | None = None
    calls: int = 0

    def begin(self, recipes: dict[int, str], watching: bool) -> None:
        self.recipes, self.watching = recipes, watching
        self.activity, self.calls = {}, 0

    def note(self, text: str) -> None:
        self.notes[text] = None

    def record(self, site: int, tensors: list[Tensor]) -> Activity | None:
        if not tensors:
            return None

        # A counter would make torch.compile compile the model anew at every call.
        if torch.compiler.is_compiling():
            self.compiled[site] = True
            return None

        activity = self.activity.get(site)
        if activity is None:
            activity = Activity(operands=_describe(tensors), device=str(tensors[0].device))
            self.activity[site] = activity
        activity.calls += 1
        self.calls += 1
        return activity

    def run(self, site: int, tensors: list[Tensor], compute: Callable[[], Any]) -> Any:
        activity, meter = self.record(site, tensors), self.meter
        if activity is None or meter is None:
            return compute()

        before = meter.total
        result = compute()
        activity.flops += meter.total - before
        return result

    def report(self) -> list[dict[str, Any]]:
        unseen = {site: Activity(calls=1) for site in self.compiled}
        if unseen:
            self.note("Calls inside torch.compile are not counted; such a site shows one call.")
        return [{"site": site, **vars(seen)} for site, seen in (unseen | self.activity).items()]


board = Switchboard()
