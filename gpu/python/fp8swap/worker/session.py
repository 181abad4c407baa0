"""One loaded model, and the requests that the workbench can make of it."""

import contextlib
import os
import time
from collections.abc import Iterator

import torch

from .. import _ops
from . import captures, devices, layers
from .channel import Channel, Message
from .evaluator import Evaluator
from .flops import FlopMeter
from .outputs import Outputs, compare
from .overlay import Overlay
from .reporter import Reporter
from .sites import board


def _recipes(request: Message) -> dict[int, str]:
    return {int(site): recipe for site, recipe in request["switches"].items()}


def _path(text: str) -> str:
    return os.fsdecode(text.encode("latin-1"))


@contextlib.contextmanager
def _metering() -> Iterator[FlopMeter]:
    # The fused path of nn.MultiheadAttention has no formula.
    was_fast = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    board.meter = meter = FlopMeter()
    try:
        with meter:
            yield meter
    finally:
        board.meter = None
        torch.backends.mha.set_fastpath_enabled(was_fast)


def _calls() -> dict[int, int]:
    return {site: seen.calls for site, seen in board.activity.items()}


class Session:
    def __init__(self, channel: Channel, request: Message) -> None:
        self._device = devices.choose(request["device"])
        self._reporter = Reporter(channel)
        self._overlay = Overlay(channel, _path(request["root"]))
        self._import_roots = [_path(root) for root in request["import_roots"]]
        self._baseline_path = os.path.join(_path(request["scratch"]), "baseline.pt")
        self._baseline: Outputs | None = None

        captures.watch()
        self._overlay.install()

        board.begin(_recipes(request), watching=True)
        with self._reporter.stage("Loading the model"), layers.watch_plain_layers():
            self._evaluator = Evaluator(_path(request["evaluator"]), self._import_roots)
        self._while_loading = {report["site"]: report for report in board.report()}
        self._wanted_device = request["device"]

    def _evaluate(self, label: str, recipes: dict[int, str], expected_calls: int = 0) -> Outputs:
        board.begin(recipes, watching=not recipes)
        layers.switch_all()
        watch = layers.watch_plain_layers() if board.watching else contextlib.nullcontext()
        with self._reporter.stage(label, expected_calls), watch:
            return self._evaluator()

    def loaded(self) -> Message:
        return {"early": list(self._while_loading), "device_name": devices.name(self._device)}

    def baseline(self, request: Message) -> Message:
        """Evaluates twice with every site off, to learn whether the model may be kept warm."""
        self._baseline = self._evaluate("Measuring the baseline", {})
        torch.save(vars(self._baseline), self._baseline_path)
        first = (self._baseline.digest(), _calls())
        expected = board.calls

        with _metering() as meter:
            again = self._evaluate("Repeating the baseline", {}, expected)
        sites = self._report()

        # Counting FLOPs can itself change the kernels that run, so it alone proves nothing.
        if (again.digest(), _calls()) != first:
            again = self._evaluate("Repeating the baseline", {}, expected)

        return {
            "repeats": (again.digest(), _calls()) == first,
            "flops": meter.total,
            "sites": sites,
            "early": sorted(layers.stuck_sites()),
        }

    def _notes(self, device: str) -> list[str]:
        notes = list(board.notes)
        if not _ops.ENABLED:
            notes.append("FP8SWAP=off is set in the environment, so nothing was emulated.")
        if self._device == "cpu" and self._wanted_device == "auto":
            notes.append("No GPU was found, so this ran on the CPU.")
        elif self._device != "cpu" and device == "cpu":
            notes.append(
                "There is a GPU, but the evaluator kept its model on the CPU. "
                'Move it to os.environ["FP8SWAP_DEVICE"] to use the GPU.'
            )
        return notes

    def _report(self) -> list[Message]:
        """A site that acted only while the model loaded has run too."""
        return list(
            (self._while_loading | {seen["site"]: seen for seen in board.report()}).values()
        )

    def evaluate(self, request: Message) -> Message:
        started = time.perf_counter()
        outputs = self._evaluate(request["label"], _recipes(request), request["expected_calls"])
        seconds = time.perf_counter() - started

        if self._baseline is None:
            self._baseline = Outputs(**torch.load(self._baseline_path, weights_only=True))

        used = sorted({seen.device for seen in board.activity.values()})
        device = next((name for name in used if name != "cpu"), "cpu" if used else self._device)
        paths = [_path(path) for path in request["paths"]]
        return {
            "metrics": compare(self._baseline, outputs),
            "digest": outputs.digest(),
            "seconds": seconds,
            "sites": self._report(),
            "device": device,
            "device_name": devices.name(device),
            "emulation": _ops.ENABLED,
            "other_copy": self._overlay.find_other_copy(paths, self._import_roots),
            "notes": self._notes(device),
        }
