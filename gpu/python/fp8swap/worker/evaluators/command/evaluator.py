"""The evaluator for `-- COMMAND`: it runs the command in isolation, and gathers its findings."""

import json
import os
import shutil
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ...evaluation.outputs import Outputs
from ...evaluation.request import Findings, Request
from ...faults import Outdated, Refusal
from ...instrumenting.overlay import Overlay
from ..evaluator import Evaluator
from .child import FOLDER, REQUEST, SOCKET
from .isolation import Isolation, isolate
from .metrics import TIMING, compile_patterns, read_metrics
from .places import shared_folders
from .process import Process, serving

_STARTUP = Path(__file__).with_name("startup")
_PACKAGES = Path(__file__).parents[4]

Printed = tuple[str, str]


class _Run:
    """One run of a command."""

    def __init__(self, overlay: Overlay, isolation: Isolation, folder: Path) -> None:
        self._overlay, self._isolation, self._folder = overlay, isolation, folder
        self._faults: list[Refusal] = []

    def _before_writing(self, path: str, how: str, process: int) -> str | None:
        try:
            self._isolation.before_writing(path, how, process)
        except Refusal as refusal:
            self._faults.append(refusal)
            return str(refusal)
        return None

    def _see_change(self, path: str) -> None:
        self._faults.append(
            Outdated(
                f"The command read {path}, which has changed since the baseline began, so a delta "
                "would not come from FP8 alone. If you changed it, run again. If the command "
                "resumes from it, have it write to a relative path inside the working folder."
            )
        )

    def write_request(self, request: Request, paths: list[str], baseline_began: int) -> None:
        overlay, isolation, file = self._overlay, self._isolation, self._folder / REQUEST
        file.touch()
        files = {
            "prefix": isolation.prefix,
            "private": [isolation.prefix] if isolation.prefix else isolation.folders,
            "shared": [path for path in isolation.shared if not isolation.prefix.startswith(path)],
            "baseline_began": baseline_began,
            "began": file.stat().st_ctime_ns,
        }
        places = {"sources": asdict(overlay.sources), "paths": paths}
        file.write_text(json.dumps({"request": asdict(request), "files": files, **places}))

    def _environment(self, variables: dict[str, str]) -> dict[str, str]:
        place = self._isolation.place
        inherited = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        search = [_STARTUP, *map(place, self._overlay.import_roots), _PACKAGES, *inherited]
        return {
            **os.environ,
            **variables,
            FOLDER: str(self._folder),
            "PWD": place(os.getcwd()),
            "PYTHONPATH": os.pathsep.join(map(str, search)),
            "PYTHONUNBUFFERED": "1",
            # `python` then means the Python that was chosen, as with its environment active.
            "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")]),
        }

    def run(self, words: list[str], variables: dict[str, str]) -> tuple[Printed, Findings]:
        process, found = Process(), Findings()
        environment = self._environment(variables)
        answers: dict[str, Any] = {
            "source": self._overlay.ask,
            "write": self._before_writing,
            "share": self._isolation.shared.append,
            "changed": self._see_change,
            "computing": process.mark_start_of_model,
        }

        try:
            with serving(self._folder / SOCKET, answers):
                command = self._isolation.command(words)
                printed = process.run(command, environment["PWD"], environment)
        finally:
            if self._faults:  # they are the cause of any failure, and a script may hide them
                raise self._faults[0]

        for report in sorted(self._folder.glob("*.findings"), key=os.path.getmtime):
            found.add(Findings(**json.loads(report.read_text())))
        return printed, found


class CommandEvaluator(Evaluator):
    is_cold = True

    def __init__(self, overlay: Overlay, options: dict[str, Any], scratch: Path) -> None:
        """All workers of a run share `scratch`, and so know the baseline."""
        self._overlay, self._options, self._scratch = overlay, options, scratch
        self._patterns = compile_patterns(options["metrics"])
        self._began, self._names = scratch / "baseline-began", scratch / "baseline-metrics"
        self._baseline_files = scratch / "baseline-files"

    def calibration_data(self) -> str:
        return self._options["calibration"] or self._options["calibration_command"] or "the command"

    def _evaluate(
        self,
        words: list[str],
        variables: dict[str, str],
        request: Request,
        paths: list[str],
        kept: Path | None = None,
    ) -> tuple[Printed, Findings]:
        with tempfile.TemporaryDirectory(prefix="fp8swap-") as folder:
            own = [folder, str(self._scratch)]
            own += [str(request.calibration.store)] if request.calibration else []
            shared = [*shared_folders(), *map(os.path.realpath, own)]
            with isolate(self._overlay.root, shared, self._scratch, kept) as isolation:
                once = _Run(self._overlay, isolation, Path(folder))
                once.write_request(request, paths, self._began.stat().st_ctime_ns)
                return once.run(words, variables)

    def _run_baseline(self, request: Request) -> tuple[Outputs, Findings]:
        shutil.rmtree(self._baseline_files, ignore_errors=True)
        self._began.touch()
        command = self._options["command"]
        printed, found = self._evaluate(command, {}, request, [], self._baseline_files)

        metrics = read_metrics(*printed, self._patterns)
        self._names.write_text(json.dumps(list(metrics)))
        return Outputs(metrics), found

    def run(self, request: Request, paths: list[str]) -> tuple[Outputs, Findings]:
        if request.is_baseline:
            return self._run_baseline(request)

        # A run that is shown keeps its files, and the baseline's beside them.
        kept = Path(tempfile.mkdtemp(dir=self._scratch)) if request.collect_statistics else None
        command = self._options["command"]
        printed, found = self._evaluate(command, {}, request, paths, kept and kept / "patched")
        if kept and self._baseline_files.exists():
            shutil.copytree(self._baseline_files, kept / "baseline", True, copy_function=_link)
        if kept and any(kept.iterdir()):
            found.written = str(kept)

        names = json.loads(self._names.read_text())
        return Outputs(read_metrics(*printed, self._patterns, names)), found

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
        printed, found = self._evaluate(words, given, request, [])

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
