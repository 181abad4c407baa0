"""Runs the worker's calibration in the test's own process, on models written with `site`."""

import torch
from torch import nn

import fp8swap
from fp8swap._ops import modules
from fp8swap.worker.evaluation.current import evaluation
from fp8swap.worker.evaluation.report import findings
from fp8swap.worker.evaluation.request import Calibration, Request
from fp8swap.worker.instrumenting import ops
from fp8swap.worker.observers import observing
from fp8swap.worker.observers.calibrating.calibrator import Calibrator
from fp8swap.worker.observers.calibrating.findings import describe

LINEAR, OPERATION, OTHER_OPERATION = range(3)
SITES = {str(n): {"id": f"model.py::site:{n}", "layer": n == LINEAR} for n in range(3)}
GATED = "gate_proj", "up_proj"


class Linear(nn.Linear):
    """As the worker's switch makes it, without changing PyTorch's own class."""

    _fp8swap_site = LINEAR

    def forward(self, x):
        site = evaluation.site(LINEAR)
        return super().forward(x) if site is None else modules.linear(self, site, x)


site = ops.swap


class Bench:
    """A model with its calibration batches, each a tuple of arguments."""

    def __init__(self, folder, model, batches, expected=()):
        self.model, self.batches, self.passes = fp8swap.bind(model), batches, 0
        sharing = {"groups": {}, "norms": dict.fromkeys(GATED, "norm")}
        for path, _ in model.named_modules():
            if path.endswith(GATED):
                sharing["groups"][path] = path.rpartition(".")[0] + ".gate_up_proj"
        self.calibration = Calibration(str(folder / "calibration" / "store"), SITES, sharing)
        self.calibrator = Calibrator("fingerprint", self._run_pass, expected)

    @torch.no_grad()
    def _run_pass(self, label, request):
        self.passes += 1
        with observing.following(request):
            for batch in self.batches:
                self.model(*batch)
        evaluation.conclude()

    @torch.no_grad()
    def run(self, recipes, *inputs, rules=(), given=None):
        """`recipes` are by site, or one for the linear layers."""
        recipes = {LINEAR: recipes} if isinstance(recipes, str) else recipes
        rules = [{"glob": g, "recipe": r, "site": None, "ignore_case": False} for g, r in rules]
        request = Request(recipes, rules, self.calibration, collect_statistics=True)
        self.prepared = self.calibrator.prepare(request, given, looks_ahead=False)

        with observing.following(request):
            out = self.model(*inputs)
        found = findings()
        self.layers = {layer["path"]: layer for seen in found.sites for layer in seen["layers"]}
        self.summary, notes = describe(self.prepared, found.sites, "")
        self.notes = " ".join([*found.notes, *notes])
        self.probes = {probe.path: probe for probe in evaluation.called}
        evaluation.begin(Request())
        return out

    def save(self, path):
        self.calibrator.save(self.prepared, path)
        return path
