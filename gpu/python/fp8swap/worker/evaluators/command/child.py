"""Runs at the start of each Python in a command. It imports PyTorch only once the script has."""

import atexit
import builtins
import contextlib
import functools
import importlib
import json
import os
import random
import runpy
import socket
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from .... import _spellings as spellings
from ...._ops.fusion import ops as fusions
from ...evaluation.request import Calibration, Request
from ...instrumenting.overlay import NAME, Overlay, Sources
from ...internals import COMPILER
from .file_hooks import FileHooks
from .seeds import seed_module

FOLDER = "FP8SWAP_RUN"
REQUEST = "request.json"
SOCKET = "sources"

_RUN_SCRIPT = f"__import__('{__name__}', fromlist=['']).child.run_script()"


class Child:
    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        given = json.loads((self._folder / REQUEST).read_text())
        recipes = {int(site): recipe for site, recipe in given["request"].pop("recipes").items()}
        self._request, self._paths = Request(recipes, **given["request"]), given["paths"]
        if calibration := given["request"]["calibration"]:
            self._request.calibration = Calibration(**calibration)

        ask_source = functools.partial(self._ask, "source")
        self._overlay = Overlay(ask_source, Sources(**given["sources"]))
        self._overlay.copy_prefix = given["files"]["prefix"]
        self._file_hooks = FileHooks(self._ask, given["files"])
        self._contexts = contextlib.ExitStack()
        self._process = 0

        # Until there are tensors, the plain ops pass everything through.
        self._ops = SimpleNamespace(**vars(spellings) | vars(fusions))
        self._ops.fuse_scale = lambda **_: fusions.Unscaled()

    def _ask(self, *request: Any) -> Any:
        """None once the command has ended, which this process may outlive."""
        with contextlib.suppress(FileNotFoundError), socket.socket(socket.AF_UNIX) as link:
            link.connect(str(self._folder / SOCKET))
            link.sendall(json.dumps(request).encode() + b"\n")
            with link.makefile("rb") as answer:
                return json.load(answer)

    def _announce_model(self, *_: Any) -> None:
        self._ask("computing")

    def _see_new_site(self) -> None:
        self._announce_model()
        self._report()

    def _list_inputs(self) -> list[str]:
        modules = (getattr(each, "__dict__", {}) for each in list(sys.modules.values()))
        paths = (*self._file_hooks.read, *(each.get("__file__") for each in modules))
        return [
            path.removeprefix(self._overlay.copy_prefix) for path in paths if isinstance(path, str)
        ]

    def _report(self, is_last: bool = False) -> None:
        from ...evaluation.report import findings

        found = findings(self._overlay.spell)
        found.read = self._list_inputs() if is_last and self._request.is_baseline else []
        found.other_copy = self._overlay.find_other_copy(self._paths)
        with contextlib.suppress(OSError):  # it may outlive the command
            partial = self._folder / f"{os.getpid()}.partial"
            partial.write_text(json.dumps(vars(found)))
            partial.replace(partial.with_suffix(".findings"))

    def _conclude(self) -> None:
        from ...evaluation.current import evaluation

        self._trainer.send()
        evaluation.conclude()
        self._report(is_last=True)

    def _begin_watching(self, module: ModuleType) -> None:
        self._file_hooks.wrap_native(module)
        seed_module(module, self._request.seed, self._process)
        if module.__name__ == COMPILER:
            module.on_compile_start(self._announce_model)
        if module.__name__ != "torch":
            return

        from ...evaluation.current import evaluation
        from ...instrumenting import ops, tracing
        from ...observers import observing, origins
        from .trainer import Trainer

        vars(self._ops).update(vars(ops))
        tracing.watch()
        if not self._overlay.sources.is_patched:
            origins.follow_building()
        evaluation.weight_cache.is_on = False  # a script may train, and runs only once
        if self._request.count_flops:
            importlib.import_module(COMPILER)  # to be switched off before the script uses it
        self._contexts.enter_context(observing.following(self._request))
        self._trainer = Trainer(self._ask, self._request, self._contexts.close)
        self._trainer.install()
        os.register_at_fork(after_in_child=evaluation.forget)

        # Pools kill their processes, and forked ones leave without running `atexit`.
        evaluation.on_new_site = self._see_new_site
        atexit.register(self._conclude)
        leave = os._exit

        def report_and_leave(status: int) -> Any:
            try:
                self._conclude()
            finally:
                leave(status)

        os._exit = report_and_leave

    def _restart_for_script(self) -> None:
        """Python reads a script past every hook, so it is started again with ours in between."""
        script = sys.argv[0]
        if script not in ("", "-", "-c", "-m") and self._overlay.fetch(script) is not None:
            options = sys.orig_argv[: len(sys.orig_argv) - len(sys.argv)]
            os.execv(sys.executable, [*options, "-c", _RUN_SCRIPT, *sys.argv])

    def _compile(self, source: Any, path: str, *args: Any, **kwargs: Any) -> Any:
        return builtins.compile(self._overlay.fetch(path) or source, path, *args, **kwargs)

    def start(self) -> None:
        self._restart_for_script()
        rank = os.environ.get("RANK", "")
        self._process = int(rank) if rank.isdecimal() else self._ask("count_process") or 0
        seed_module(random, self._request.seed, self._process)
        self._file_hooks.install()
        self._overlay.install(self._ops, self._begin_watching)

        # This is how multiprocessing's spawned processes read the script again.
        vars(runpy)["compile"] = self._compile

    def run_script(self) -> None:
        del sys.argv[0]
        path = os.path.abspath(sys.argv[0])
        if sys.path[0] == "":
            sys.path[0] = os.path.dirname(os.path.realpath(path))

        main = vars(sys.modules["__main__"])
        main.update({"__file__": path, "__cached__": None, NAME: self._ops})
        exec(self._compile(b"", path, "exec", dont_inherit=True), main)


child: Child


def start() -> None:
    global child
    if os.path.isdir(os.environ.get(FOLDER, "")):
        child = Child(os.environ[FOLDER])
        child.start()
