"""The import hook: files of the workspace are compiled from text that the workbench serves."""

import builtins
import functools
import importlib.machinery
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType, ModuleType
from typing import Any

from ..._runtime.scopes import options

NAME = "__fp8swap__"


@dataclass
class Sources:
    root: str  # of the workspace
    import_roots: list[str]
    packages: dict[str, str]  # the workspace's path for each file of an installed package
    is_patched: bool  # they are served as the patch has them, and get no other help


@functools.cache
def _real_path(path: str) -> str:
    """`os.path.realpath` looks at each folder anew, which takes seconds over all imports."""
    folder, name = os.path.split(path)
    return (
        os.path.realpath(path)
        if not name or name in (".", "..") or os.path.islink(path)
        else os.path.join(_real_path(folder), name)
    )


class Overlay:
    """Paths and sources are bytes. To and from `ask`, they travel as a character for each byte."""

    def __init__(self, ask: Callable[[str], str | None], sources: Sources) -> None:
        self.ask, self.sources = ask, sources
        self.root = os.path.join(os.path.realpath(sources.root), "")
        self.import_roots = sources.import_roots
        self.copy_prefix = ""  # of the paths in a copy of the workspace that runs in its place

    def install(self, ops: Any, after_import: Callable[[ModuleType], None] | None = None) -> None:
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
            if self._name_of(loader.path) and not self.sources.is_patched:
                setattr(module, NAME, ops)
            execute(loader, module)
            if after_import:
                after_import(module)

        loader_class.get_code = get_code  # type: ignore[method-assign, assignment]
        loader_class.exec_module = exec_module  # type: ignore[method-assign, assignment]

        # torch.compile needs the name to be a global; runpy, which makes no module, a builtin.
        setattr(builtins, NAME, ops)
        options.has_overlay = not self.sources.is_patched

    def _original(self, path: str) -> str:
        return _real_path(os.path.join(os.getcwd(), path)).removeprefix(self.copy_prefix)

    def spell(self, path: str) -> str:
        """An absolute path, for the workbench."""
        return os.fsencode(self._original(path)).decode("latin-1")

    def _name_of(self, path: str) -> str | None:
        path = self._original(path)
        inside = path[len(self.root) :] if path.startswith(self.root) else None
        return self.sources.packages.get(path, inside)

    def fetch(self, path: str) -> bytes | None:
        name = self._name_of(path)
        text = self.ask(os.fsencode(name).decode("latin-1")) if name else None
        return None if text is None else text.encode("latin-1")

    def find_other_copy(self, paths: list[str]) -> str | None:
        """A loaded module that has the name of one of `paths`, but lies outside the workspace."""
        for path in sorted(set(paths) - set(self.sources.packages.values())):
            whole = os.path.join(self.root, path)
            for root in self.import_roots:
                name = os.path.relpath(whole, root).removesuffix(".py").replace(os.sep, ".")
                module = sys.modules.get(name.removesuffix(".__init__"))
                loaded = getattr(module, "__file__", None)
                if loaded and self._original(loaded) != whole:
                    return str(loaded)
        return None
