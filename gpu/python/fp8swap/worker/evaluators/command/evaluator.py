"""The evaluator for `-- COMMAND`: it runs the command in isolation, and gathers its findings."""

import contextlib
import math
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...._evaluation.samples import Samples
from ...digests import digest_of
from ...evaluation.curves import sendable
from ...evaluation.outputs import Outputs, add_samples
from ...evaluation.request import Findings, Request
from ...faults import Conclusive, Outdated, Refusal
from ...instrumenting.overlay import Overlay
from ..evaluator import Evaluator
from .isolation import isolate
from .kept import Baseline, Seeded
from .losses import Losses
from .metrics import TIMING, compile_patterns, read_metrics
from .places import shared_folders
from .run import Printed, Run

_DEMO_TRAINER = "fp8swap.worker.demo.trainer"
_FLEETING_VARIABLES = ("_", "OLDPWD", "SHLVL", "COLUMNS", "LINES")
_MOST_LIVE_POINTS = 200


def _outputs(runs: list[Seeded]) -> Outputs:
    """With several seeds, a printed metric is their mean."""
    outputs = Outputs(dict(runs[0].printed))
    for name in outputs.numbers if len(runs) > 1 else ():
        add_samples(outputs, name, Samples([run.printed.get(name, math.nan) for run in runs]))
    outputs.curves = [run.curve for run in runs if runs[0].curve]
    outputs.exact_steps = None if runs[0].is_exact else 1
    return outputs


class CommandEvaluator(Evaluator):
    is_cold = True

    def __init__(self, overlay: Overlay, options: dict[str, Any], scratch: Path) -> None:
        """All workers of a run share `scratch`, and so know the baseline."""
        self._overlay, self._options, self._scratch = overlay, options, scratch
        self._patterns = compile_patterns(options["metrics"])
        self._began, self._baseline_path = scratch / "baseline-began", scratch / "baseline.json"
        self._baseline_files = scratch / "baseline-files"
        self._seeds = max(options["seeds"], 1)

        self._kept_path: Path | None = None  # of the baseline, in the cache
        self._code = ""
        self._is_recalled = False  # from there, and not yet seen to start as the command does
        self._drawn: dict[str, list[list[float]]] = {}  # the curves that are finished
        self._under_way: tuple[str, Losses] | None = None
        if _DEMO_TRAINER in options["command"]:
            os.chdir(overlay.root)

    def calibration_data(self) -> str:
        return self._options["calibration"] or self._options["calibration_command"] or "the command"

    def _evaluate(
        self,
        words: list[str],
        variables: dict[str, str],
        request: Request,
        paths: list[str],
        kept: Path | None = None,
    ) -> tuple[Printed, Findings, Losses]:
        request, losses = replace(request, steps=request.steps or self._options["steps"]), Losses()
        self._under_way = "baseline" if request.is_baseline else "patched", losses
        with tempfile.TemporaryDirectory(prefix="fp8swap-") as folder:
            own = [folder, str(self._scratch)]
            own += [str(request.calibration.store)] if request.calibration else []
            shared = [*shared_folders(), *map(os.path.realpath, own)]
            with isolate(self._overlay.root, shared, self._scratch, kept) as isolation:
                once = Run(self._overlay, isolation, Path(folder))
                once.write_request(request, paths, self._began.stat().st_ctime_ns)
                try:
                    return *once.run(words, variables, losses), losses
                except Refusal as refusal:
                    if type(refusal) is Refusal and losses.curve():
                        raise Conclusive(str(refusal)) from None
                    raise
                finally:
                    self._under_way = None

    def _run_once(
        self, request: Request, paths: list[str], kept: Path | None, names: list[str] | None
    ) -> tuple[Seeded, Findings]:
        """A script that trains need print nothing. One that was stopped has printed no result."""
        printed, found, losses = self._evaluate(self._options["command"], {}, request, paths, kept)
        run = Seeded(losses.curve(), {}, losses.start, losses.is_exact)
        is_optional = run.curve and (not self._patterns or losses.has_diverged or request.steps)
        if self._patterns or not losses.was_stopped:
            with contextlib.suppress(*[Refusal] if is_optional else []):
                run.printed = read_metrics(*printed, self._patterns, names)

        if request.trains and not run.curve:
            raise Refusal("The command took no optimizer step, though it did in the baseline.")
        self._drawn.setdefault("baseline" if request.is_baseline else "patched", []).append(
            run.curve
        )
        return run, found

    def _add_seeds(self, baseline: Baseline) -> None:
        first = baseline.runs[0]
        if not first.curve and (self._options["steps"] or self._seeds > 1):
            raise Conclusive(
                "--steps and --seeds need a command that trains. This one never called backward() "
                "on a loss and then step() on a torch.optim optimizer."
            )

        for seed in range(len(baseline.runs), self._seeds):
            request = Request(is_baseline=True, trains=True, seed=seed)
            run, found = self._run_once(request, [], None, list(first.printed))
            baseline.runs.append(run)
            baseline.depend_on(found.read)

    def _finish_baseline(self, baseline: Baseline) -> tuple[Outputs, Findings]:
        self._drawn = {"baseline": [run.curve for run in baseline.runs[: self._seeds]]}
        self._add_seeds(baseline)
        if self._kept_path and baseline.runs[0].curve:
            baseline.keep(self._kept_path)

        baseline.runs = baseline.runs[: self._seeds]
        baseline.save(self._baseline_path)
        return _outputs(baseline.runs), Findings(**baseline.found)

    def _run_baseline(self, request: Request) -> tuple[Outputs, Findings]:
        shutil.rmtree(self._baseline_files, ignore_errors=True)
        self._drawn, self._is_recalled = {}, False
        run, found = self._run_once(request, [], self._baseline_files, None)

        baseline = Baseline([run], self._code, vars(replace(found, read=[])))
        baseline.depend_on([*found.read, *map(os.path.abspath, self._options["command"])])
        return self._finish_baseline(baseline)

    def recall_baseline(
        self, request: Request, folder: Path, code: str
    ) -> tuple[Outputs, Findings] | None:
        self._began.touch()
        environment = sorted(
            pair for pair in os.environ.items() if pair[0] not in _FLEETING_VARIABLES
        )
        key = digest_of(os.getcwd(), self._options | {"seeds": 0}, environment)
        self._kept_path, self._code = folder / f"{key}.json", code
        baseline = Baseline.load(self._kept_path)
        if baseline is None or not baseline.is_fresh():
            return None

        # The same curves, but other sites to count: one step shows them.
        self._is_recalled = True
        if baseline.code != code:
            run, found = self._run_once(replace(request, steps=1), [], None, None)
            if run.start != baseline.runs[0].start:
                return None
            baseline.code, baseline.found = code, vars(replace(found, read=[]))
        return self._finish_baseline(baseline)

    def _run_seeds(
        self, request: Request, paths: list[str], baseline: Baseline, kept: Path | None
    ) -> tuple[list[Seeded], Findings]:
        """Only the first is observed."""
        first = baseline.runs[0]
        self._drawn = {"baseline": [run.curve for run in baseline.runs]}
        request = replace(request, trains=bool(first.curve))
        run, found = self._run_once(request, paths, kept, list(first.printed))

        others = (replace(request.plain(), trains=True, seed=n) for n in range(1, self._seeds))
        return [
            run,
            *(self._run_once(r, paths, None, list(first.printed))[0] for r in others),
        ], found

    def run(self, request: Request, paths: list[str]) -> tuple[Outputs, Findings]:
        if request.is_baseline:
            return self._run_baseline(request)

        # A run that is shown keeps its files, and the baseline's beside them.
        kept = Path(tempfile.mkdtemp(dir=self._scratch)) if request.collect_statistics else None
        baseline = Baseline.load(self._baseline_path)
        assert baseline is not None
        runs, found = self._run_seeds(request, paths, baseline, kept and kept / "patched")
        if runs[0].start != baseline.runs[0].start and self._is_recalled:
            raise Outdated("The command started from other weights or data than its kept baseline.")

        if kept and self._baseline_files.exists():
            shutil.copytree(self._baseline_files, kept / "baseline", True, copy_function=_link)
        if kept and any(kept.iterdir()):
            found.written = str(kept)
        return _outputs(runs), found

    def forget_recalled_baseline(self) -> bool:
        if self._is_recalled and self._kept_path:
            self._kept_path.unlink(missing_ok=True)
        return self._is_recalled

    def preview(self) -> dict[str, Any] | None:
        if (under_way := self._under_way) is None or not (curve := under_way[1].curve()):
            return None

        curves = {name: list(self._drawn.get(name, [])) for name in ("baseline", "patched")}
        curves[under_way[0]].append(curve)
        steps = self._options["steps"] or max(map(len, [*curves["baseline"], curve]))
        stride = -(-steps // _MOST_LIVE_POINTS)
        is_known = self._options["steps"] or self._drawn.get("baseline")
        seed = len(curves[under_way[0]])
        return {
            "label": f"{'Baseline' if under_way[0] == 'baseline' else 'With FP8'}"
            + f", seed {seed} of {self._seeds}" * (self._seeds > 1)
            + f": step {len(curve)}, loss {curve[-1]:.4g}",
            "share": min((seed - 1 + len(curve) / steps) / self._seeds, 1) if is_known else -1.0,
            "training": {"steps": steps, "stride": stride}
            | {name: sendable(each, stride) for name, each in curves.items()},
        }

    def _repeats(self, printed: Printed, baseline: Outputs) -> bool:
        """Whether it printed the baseline's result, and so ran on the measured data."""
        results = [name for name in baseline.numbers if not TIMING.search(name)]
        try:
            found = read_metrics(*printed, self._patterns, results)
        except Refusal:
            return False
        return bool(results) and all(found.get(name) == baseline.numbers[name] for name in results)

    def run_calibration(self, request: Request, baseline: Outputs) -> Findings:
        """The command itself serves, if it takes other data when the environment asks it to."""
        line = self._options["calibration_command"]
        variables = {
            "FP8SWAP_CALIBRATING": "1",
            "FP8SWAP_CALIBRATION": self._options["calibration"],
            "FP8SWAP_CALIBRATION_SAMPLES": self._options["calibration_samples"],
        }
        words = ["sh", "-c", line] if line else self._options["command"]
        given = {name: str(value) for name, value in variables.items() if value}
        printed, found, _ = self._evaluate(words, given, request, [])

        if not line and self._repeats(printed, baseline):
            raise Refusal(
                "This recipe needs calibration, on other data than the command measures. Pass "
                "--calibration-command with a command that runs the model on such data, or have "
                "the script take other data when FP8SWAP_CALIBRATING is set."
            )
        return found


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # not every file system has hard links
        shutil.copy2(source, target)
