"""One run of a command, and what its processes ask of the worker meanwhile."""

import itertools
import json
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ...evaluation.request import Findings, Request
from ...faults import Outdated, Refusal
from ...instrumenting.overlay import Overlay
from .child import FOLDER, REQUEST, SOCKET
from .isolation import Isolation
from .losses import Losses
from .process import Process, serving

_STARTUP = Path(__file__).with_name("startup")
_PACKAGES = Path(__file__).parents[4]

Printed = tuple[str, str]


class Run:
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

    def run(
        self, words: list[str], variables: dict[str, str], losses: Losses
    ) -> tuple[Printed, Findings]:
        process, found = Process(), Findings()
        environment = self._environment(variables)
        answers: dict[str, Any] = {
            "source": self._overlay.ask,
            "write": self._before_writing,
            "share": self._isolation.shared.append,
            "changed": self._see_change,
            "computing": process.mark_start_of_model,
            "count_process": itertools.count().__next__,
            **losses.answers(),
        }

        try:
            with serving(self._folder / SOCKET, answers):
                command = self._isolation.command(words)
                printed = process.run(command, environment["PWD"], environment)
        finally:
            if self._faults:  # they are the cause of any failure, and a script may hide them
                raise self._faults[0]

        # A script may well fail once it is stopped, or once its loss is NaN.
        if not losses.was_stopped and not losses.has_diverged:
            process.check_status()
        for report in sorted(self._folder.glob("*.findings"), key=os.path.getmtime):
            found.add(Findings(**json.loads(report.read_text())))
        return printed, found
