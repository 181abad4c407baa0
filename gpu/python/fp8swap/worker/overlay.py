"""The import hook: files of the workspace are compiled from text that the workbench serves."""

import builtins
import importlib.machinery
import os
import sys
from collections.abc import Callable
from types import CodeType, ModuleType
from typing import Any

NAME = "__fp8swap__"


class Overlay:
    """Paths and sources are bytes. To and from `ask`, they travel as a character for each byte."""

    def __init__(
        self, ask: Callable[[str], str | None], root: str, import_roots: list[str]
    ) -> None:
        self.ask = ask
        self.root = os.path.join(os.path.realpath(root), "")
        self.import_roots = import_roots
        self.copy_prefix = ""  # of the paths in a copy of the workspace that runs in its place

    def install(self, probe: Any, after_import: Callable[[ModuleType], None] | None = None) -> None:
        """Hooks the loader itself, so that files loaded by path are served too.

        Served files bypass `__pycache__` both ways: their code must never be taken for the file's.
        """
        loader_class = importlib.machinery.SourceFileLoader
        from_disk, execute = loader_class.get_code, loader_class.exec_module

        def get_code(loader: importlib.machinery.SourceFileLoader, name: str) -> CodeType | None:
            source = self.fetch(loader.path)
            if source is None:
                return from_disk(loader, name)
            return compile(source, loader.path, "exec", dont_inherit=True)

        def exec_module(loader: importlib.machinery.SourceFileLoader, module: ModuleType) -> None:
            if self._holds(loader.path):
                setattr(module, NAME, probe)
            execute(loader, module)
            if after_import:
                after_import(module)

        loader_class.get_code = get_code  # type: ignore[method-assign, assignment]
        loader_class.exec_module = exec_module  # type: ignore[method-assign, assignment]

        # torch.compile needs the name to be a global; runpy, which makes no module, a builtin.
        setattr(builtins, NAME, probe)

    def _original(self, path: str) -> str:
        return os.path.realpath(path).removeprefix(self.copy_prefix)

    def _holds(self, path: str) -> bool:
        return self._original(path).startswith(self.root)

    def fetch(self, path: str) -> bytes | None:
        if not self._holds(path):
            return None

        text = self.ask(os.fsencode(self._original(path)[len(self.root) :]).decode("latin-1"))
        return None if text is None else text.encode("latin-1")

    def find_other_copy(self, paths: list[str]) -> str | None:
        """A loaded module that has the name of one of `paths`, but lies outside the workspace."""
        for path in paths:
            whole = os.path.join(self.root, path)
            for root in self.import_roots:
                name = os.path.relpath(whole, root).removesuffix(".py").replace(os.sep, ".")
                module = sys.modules.get(name.removesuffix(".__init__"))
                loaded = getattr(module, "__file__", None)
                if loaded and self._original(loaded) != whole:
                    return str(loaded)
        return None
