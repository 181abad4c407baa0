"""One evaluator, and the requests that the workbench can make of it."""

import math
import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from ..._calibration.deriving import Sharing
from ..._runtime.switch import ENABLED
from ..caching import keep
from ..digests import digest_of
from ..evaluation import curves
from ..evaluation.comparison import compare, compare_texts, compare_tokens, sendable_text
from ..evaluation.outputs import Outputs
from ..evaluation.request import Calibration, Findings, Request
from ..evaluators.command.evaluator import CommandEvaluator
from ..evaluators.evaluator import Evaluator
from ..evaluators.file import FileEvaluator
from ..evaluators.hub.evaluator import HubEvaluator
from ..faults import Conclusive, Outdated, Refusal
from ..instrumenting.overlay import Overlay, Sources
from ..observers import depth, parts
from ..observers.calibrating.calibrator import Calibrator, Prepared, wanting_values
from ..observers.calibrating.findings import describe
from ..observers.estimating.estimator import Task, estimate, refusal
from . import devices
from .channel import Channel, Message
from .profiling import profile_fusions
from .progress import Reporter

_PLAN = "FP8SWAP_PLAN"
_BASELINE = "Measuring the baseline"
_ESTIMATE_COST = 3  # in evaluations


def _request(message: Message, **more: Any) -> Request:
    recipes = {int(site): recipe for site, recipe in message["switches"].items()}
    return Request(recipes, message["rules"], **more)


def _path(text: str) -> str:
    return os.fsdecode(text.encode("latin-1"))


def _sources(message: Message) -> Sources:
    packages = {_path(location): _path(path) for location, path in message["packages"]}
    import_roots = list(map(_path, message["import_roots"]))
    return Sources(_path(message["root"]), import_roots, packages, "patched" in message)


def _is_repeat(plain: tuple[Outputs, Findings], again: tuple[Outputs, Findings]) -> bool:
    """Only the meter sees the calls inside torch.compile."""
    is_same = plain[0].digest() == again[0].digest()
    return is_same and plain[1].calls().items() <= again[1].calls().items()


class Session:
    def __init__(self, channel: Channel, message: Message) -> None:
        self._wanted_device = message["device"]
        self._device = devices.choose(message["device"], message["lane"])
        self._reporter = Reporter(channel)
        scratch = Path(_path(message["scratch"]))  # which all workers of a run share
        self._baseline_path = scratch / "baseline.pt"
        self._calibration_digest_path = scratch / "calibration-digest.pt"
        self._baseline: Outputs | None = None
        self._blocks: dict[str, torch.Tensor] = {}  # samples of their outputs in the baseline
        self._flow: dict[str, dict[str, str]] = {}  # the baseline's fused groups and norms
        self._weighted: list[tuple[int, str]] = []  # its layers that have a weight
        self._writing = ""
        self._baseline_message: Message = {}
        self._yardstick: list[float | None] = []  # once it has been measured
        self._remarks: list[str] = []
        self._seconds = 0.0
        self._calibrator: Calibrator | None = None
        self._ahead: list[tuple[Request, tuple[Outputs, Findings]]] = []  # trials that have run

        def ask(path: str) -> str | None:
            return channel.ask("source", path=path).get("text") if channel.connected else None

        # Else a patch that the files hold already would act in the baseline.
        os.environ.pop(_PLAN, None)
        if "plan" in message:
            os.environ[_PLAN] = _path(message["plan"])

        self._evaluator = self._open(Overlay(ask, _sources(message)), message, scratch)
        self._reporter.preview = self._evaluator.preview

    def _open(self, overlay: Overlay, message: Message, scratch: Path) -> Evaluator:
        options = message["options"]
        if options and "command" in options:
            words, data = list(map(_path, options["command"])), options["calibration"]
            paths = {"command": words, "calibration": data and _path(data)}
            return CommandEvaluator(overlay, options | paths, scratch)

        with self._reporter.stage("Loading the model"):
            if options:
                return HubEvaluator(overlay, _request(message), options | {"scratch": scratch})
            return FileEvaluator(overlay, _request(message), _path(message["evaluator"]))

    def _run(
        self, label: str, request: Request, calls: int = 0, paths: list[str] | None = None
    ) -> tuple[Outputs, Findings]:
        blocks = request.is_baseline and len(parts.blocks())

        def blocks_run() -> float:
            return len(self._blocks) / blocks if blocks else 0

        with self._reporter.stage(label, calls, self._seconds, blocks_run):
            started = time.perf_counter()
            is_known = self._ahead and self._ahead[0][0] == request
            measured = (
                self._ahead.pop(0)[1] if is_known else self._evaluator.run(request, paths or [])
            )
            devices.wait(self._device)
            self._seconds = time.perf_counter() - started
        return measured

    def loaded(self) -> Message:
        return {**self._evaluator.describe(), "device_name": devices.name(self._device)}

    def _count_flops(
        self, label: str, request: Request, calls: int = 0
    ) -> tuple[Outputs, Findings]:
        """Some code cannot run under the meter. That costs the count, and not the result."""
        try:
            return self._run(label, request, calls)
        except (Outdated, Conclusive):
            raise
        except Exception as error:
            cause = str(error).strip().splitlines()[-1:] or [type(error).__name__]

        outputs, found = self._run(label, replace(request, count_flops=False), calls)
        self._remarks.append(f"FLOPs could not be counted in this evaluation: {cause[0]}")
        return outputs, found

    def _measure_warm(self, metered: Request) -> tuple[Outputs, Findings, bool]:
        """Evaluates twice, to learn whether the model may be kept warm."""
        with depth.sampling() as self._blocks:
            watch = Request(is_baseline=True, count_calls=True, watch_weights=True)
            baseline, first = self._run(_BASELINE, watch)

        label, calls = "Repeating the baseline", sum(first.calls().values())
        again = self._count_flops(label, metered, calls)

        # Counting FLOPs can itself change the kernels that run, so it alone proves nothing.
        repeats = _is_repeat((baseline, first), again) or _is_repeat(
            (baseline, first), self._run(label, Request(count_calls=True), calls)
        )
        return baseline, again[1], repeats

    def _measure_cold(self, metered: Request, message: Message) -> tuple[Outputs, Findings, bool]:
        """A command that trains is metered in its first step alone, and so runs only once."""
        metered = replace(metered, is_baseline=True)
        code = digest_of(message["code"], devices.name(self._device))
        with self._reporter.stage(_BASELINE):
            recalled = self._evaluator.recall_baseline(
                metered, Path(_path(message["folder"])), code
            )

        first = recalled or self._count_flops(_BASELINE, metered)
        if first[0].curves:
            return *first, True
        plain = self._run("Repeating the baseline", Request(is_baseline=True, count_calls=True))
        return plain[0], first[1], _is_repeat(plain, first)

    def baseline(self, message: Message) -> Message:
        """Evaluates with every site off."""
        self._calibration_digest_path.unlink(missing_ok=True)
        self._baseline_message = message
        digests = not self._evaluator.knows_its_data
        metered = Request(count_calls=True, count_flops=True, digest_operands=digests)
        self._baseline, traced, repeats = (
            self._measure_cold(metered, message)
            if self._evaluator.is_cold
            else self._measure_warm(metered)
        )

        weighted = [layer for seen in traced.sites for layer in seen["layers"] if layer["weight"]]
        limits = self._evaluator.engine_limits([layer["path"] for layer in weighted])
        for layer in weighted:
            layer |= limits.get(layer["path"], {})

        self._flow, self._writing = traced.flow(), self._evaluator.write(Request())
        self._weighted = [
            (seen["site"], layer["path"])
            for seen in traced.sites
            for layer in seen["layers"]
            if layer["weight"] and not self._evaluator.is_cold
        ]
        saved: Message = {"outputs": vars(self._baseline), "blocks": self._blocks}
        saved |= {"flow": self._flow, "weighted": self._weighted, "writing": self._writing}
        keep(saved | {"model": self._evaluator.digest if repeats else None}, self._baseline_path)
        return {
            **vars(traced),
            **self._evaluator.describe(),
            "repeats": repeats,
            "writing": sendable_text(self._writing),
            "calibrates": self._evaluator.can_calibrate,
            "digest": self._baseline.digest(),
            "trains": bool(self._baseline.curves),
            "computed": digest_of(self._evaluator.digest, traced.operands),
            "cold": self._evaluator.is_cold,
            "metrics": compare(self._baseline, self._baseline),
        }

    def _notes(self, device: str) -> list[str]:
        notes = list(self._remarks)
        if not ENABLED:
            notes.append("FP8SWAP=off is set in the environment, so nothing was emulated.")
        if self._device == "cpu" and self._wanted_device == "auto":
            notes.append("No GPU was found, so this ran on the CPU.")
        elif self._device != "cpu" and device == "cpu":
            notes.append(
                "There is a GPU, but the evaluator kept its model on the CPU. "
                'Move it to os.environ["FP8SWAP_DEVICE"] to use the GPU.'
            )
        return notes

    def _reference(self, request: Request) -> Outputs:
        if request.holdout:
            return self._run("Measuring the held-out baseline", Request(holdout=True))[0]
        if self._baseline is None:
            saved = torch.load(self._baseline_path, map_location="cpu", weights_only=True)
            is_comparable = request.recipes and self._evaluator.is_plain and saved["model"]
            if is_comparable and saved["model"] != self._evaluator.digest:
                raise Outdated(
                    "The model has changed since the baseline was measured. Run again. "
                    "If the evaluator makes random weights, give it a seed."
                )
            self._baseline, self._blocks = Outputs(**saved["outputs"]), saved["blocks"]
            self._flow, self._weighted = saved["flow"], saved["weighted"]
            self._writing = saved["writing"]
        return self._baseline

    def _time_both(self, request: Request) -> dict[str, float]:
        """The best of three evaluations each, with nothing counted and every kernel compiled."""
        times = {}
        for name, selection in (("baseline", Request()), ("patched", request.plain())):
            runs = []
            for _ in range(1 if self._evaluator.is_cold else 3):
                self._run(f"Timing the {name} model", selection)
                runs.append(self._seconds)
            times[name] = min(runs)
        return times

    def _profile(self, request: Request, device: str) -> Message | None:
        def evaluate() -> None:
            self._run("Profiling the fusions", request.plain())

        return None if self._evaluator.is_cold else profile_fusions(evaluate, device != "cpu")

    def _run_calibration(self, label: str, request: Request) -> Findings:
        with self._reporter.stage(label):
            return self._evaluator.run_calibration(request, self._reference(Request()))

    def digest_calibration(self, message: Message) -> Message:
        return {"digest": self._digest_calibration()}

    def _digest_calibration(self) -> str:
        """Of all that calibration sees. It takes a pass over the data, once for each baseline."""
        if not ENABLED:
            return ""
        if known := self._evaluator.digest_calibration():
            return known

        if not self._calibration_digest_path.exists():
            request = Request(count_calls=True, digest_operands=True)
            found = self._run_calibration("Checking the calibration data", request)
            keep(digest_of(found.operands), self._calibration_digest_path)
        return str(torch.load(self._calibration_digest_path, weights_only=True))

    def _sharing(self) -> Sharing:
        self._reference(Request())
        return Sharing(**self._flow)

    def _calibrate(
        self,
        message: Message,
        request: Request,
        is_trial: bool = False,
        others: Sequence[Request] = (),
    ) -> Prepared | None:
        """If the request needs values. It then names the store that has them."""
        if not ENABLED or not any(map(wanting_values, (request, *others))):
            return None

        settings, sharing = message["calibration"], self._sharing()
        if self._calibrator is None:
            self._calibrator = Calibrator(
                self._digest_calibration(), self._run_calibration, self._weighted
            )

        # The values that come with a plan take the place of those that would be derived.
        given = settings["given"] and _path(settings["given"])
        name = f"{settings['key']}-{self._calibrator.fingerprint}"
        name += f"-{digest_of(given, os.stat(given).st_mtime_ns)[:16]}" if given else ""
        store = os.path.join(_path(settings["folder"]), name)
        request.calibration = Calibration(store, settings["sites"], vars(sharing))
        return self._calibrator.prepare(request, given, is_trial, others)

    def _prepare(self, message: Message) -> Request:
        """The selection in a message, calibrated if it needs to be."""
        request = _request(message)
        self._calibrate(message, request)
        return request

    def calibrate(self, message: Message) -> Message:
        """Writes the one file that holds the values of a selection."""
        prepared, output = self._calibrate(message, _request(message)), _path(message["output"])
        if prepared is None or self._calibrator is None:
            raise Refusal("FP8SWAP=off is set in the environment, so nothing can be calibrated.")

        with self._reporter.stage("Saving the calibrated values"):
            self._calibrator.save(prepared, Path(output))
        summary, notes = describe(prepared, [], self._evaluator.calibration_data())
        return {"calibration": summary, "notes": notes}

    def _kl_of_bfloat16(self, baseline: Outputs) -> float | None:
        """A yardstick for a plan's KL."""
        if not self._yardstick and "logits" in baseline.tensors:
            with self._reporter.stage("Measuring bfloat16's own KL", seconds=self._seconds):
                outputs = self._evaluator.run_in_bfloat16()
            rows = compare(baseline, outputs) if outputs else []
            kls = (float(row["patched"]) for row in rows if row["measure"] == "kl")
            self._yardstick = [next(filter(math.isfinite, kls), None)]
        return self._yardstick[0] if self._yardstick else None

    def _for_the_eye(self, request: Request, baseline: Outputs, outputs: Outputs) -> Message:
        written = {"baseline": self._writing, "patched": self._evaluator.write(request)}
        return {
            "writing": {key: sendable_text(text) for key, text in written.items() if self._writing},
            "tokens": compare_tokens(baseline, outputs),
            "bf16_kl": self._kl_of_bfloat16(baseline),
        }

    def _run_ahead(self, request: Request, messages: list[Message]) -> None:
        """The workbench will ask for these trials next, and one pass can serve them all."""
        requests = [_request(each) for each in messages]
        for message, other in zip(messages, requests, strict=True):
            if not self._evaluator.has_stored_values(other):
                self._calibrate(message, other, is_trial=True)

        requests.insert(0, request)
        with self._reporter.stage(f"Running {len(requests)} plans"):
            self._ahead = list(zip(requests, self._evaluator.run_together(requests), strict=True))

    def evaluate(self, message: Message) -> Message:
        try:
            return self._evaluate(message)
        except Outdated:
            if not self._evaluator.forget_recalled_baseline():
                raise
        self.baseline(self._baseline_message)
        return self._evaluate(message)

    def _evaluate(self, message: Message) -> Message:
        self._seconds = self._seconds or message.get("expected_seconds", 0)  # in a fresh worker
        request = _request(
            message, collect_statistics=message["observe"], holdout=message["holdout"]
        )
        is_stored = self._evaluator.has_stored_values(request)
        prepared = None if is_stored else self._calibrate(message, request, not message["observe"])
        paths, calls = list(map(_path, message["paths"])), message["expected_calls"]
        baseline = self._reference(request)
        if message.get("ahead"):
            self._run_ahead(request, message["ahead"])
        with depth.sampling(message["observe"]) as blocks:
            outputs, found = self._run(message["label"], request, calls, paths)
        seconds = self._seconds

        if message["observe"] and outputs.is_spoilt() and not baseline.is_spoilt():
            search = replace(request.plain(), find_first_nan=True)
            found.culprit = self._run("Looking for the first NaN", search, calls)[1].culprit

        described = self._evaluator.describe()
        calibration, remarks = None, list[str]()
        if prepared is not None:
            data = self._evaluator.calibration_data()
            calibration, remarks = describe(prepared, found.sites, data)

        training = None
        if baseline.curves:
            training, doubts = curves.describe(baseline.curves, outputs.curves)
            remarks += doubts

        used = sorted({seen["device"] for seen in found.sites} - {""})
        device = next((name for name in used if name != "cpu"), "cpu" if used else self._device)
        return {
            **vars(found),
            "metrics": compare(baseline, outputs),
            "training": training,
            "texts": compare_texts(baseline, outputs),
            **(self._for_the_eye(request, baseline, outputs) if message["observe"] else {}),
            "depth": [] if request.holdout else depth.errors(self._blocks, blocks),
            "digest": outputs.digest() if message["digest"] else "",
            "seconds": seconds,
            "timing": self._time_both(request) if message.get("time") and not training else None,
            "fusion": self._profile(request, device) if message.get("profile") else None,
            "device": device,
            "device_name": devices.name(device),
            "torch": torch.__version__,
            "data": described.get("data", ""),
            "weights_not_run": described.get("weights_not_run", 0),
            "revision": described.get("revision", ""),
            "first_sample": described.get("first_sample", ""),
            "emulation": ENABLED,
            "notes": found.notes + remarks + self._notes(device),
            "calibration": calibration,
        }

    def export(self, message: Message) -> Message:
        request = self._prepare(message)
        with self._reporter.stage(message["label"]):
            return self._evaluator.export(message, request, self._sharing())

    def estimate(self, message: Message) -> Message:
        if not (ways := self._evaluator.ways_to_estimate()):
            return refusal("this evaluator gives only numbers, which have no gradient")

        baseline, explains = self._reference(Request()), message.get("explain", False)
        task = Task(_request(message), message["recipes"], None, explains, self._evaluator.decode)
        task.is_streamed = self._evaluator.is_streamed
        if "layers" in message:
            task.layers = {
                (each["site"], each["path"]): each["recipes"] for each in message["layers"]
            }
        self._calibrate(message, task.request, others=task.other_requests())

        with self._reporter.stage(message["label"], seconds=_ESTIMATE_COST * self._seconds):
            return estimate(ways, task, baseline)
