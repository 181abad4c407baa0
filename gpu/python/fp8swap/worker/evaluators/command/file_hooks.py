"""In a command's Python: tells the worker of writes, and of inputs newer than the baseline.

Python's audit events show its own file operations. `torch.save` and safetensors write from C++ and
Rust, so those functions are wrapped.
"""

import contextlib
import functools
import os
import stat
import sys
import tempfile
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .places import is_compiler_cache, is_within

_WRITING = os.O_WRONLY | os.O_RDWR

# By module: a function, the place and the name of its path argument, and what it does to that file.
_NATIVE = {
    "torch.serialization": ("save", 1, "f", "write"),
    "safetensors": ("serialize_file", 1, "filename", "write"),
    "safetensors.torch": ("load_file", 0, "filename", "read"),
}


def _resolve(name: Any, folder: int | None = None, follows: bool = True) -> str | None:
    """None for a descriptor or a stream. `folder` is the descriptor that a name is relative to."""
    if not isinstance(name, str | bytes | os.PathLike):
        return None

    start = "" if folder is None or folder < 0 else f"/proc/self/fd/{folder}"
    path = os.path.join(start, os.fsdecode(name))
    parent, last = os.path.split(path.rstrip("/"))
    return os.path.realpath(path) if follows else os.path.join(os.path.realpath(parent), last)


class FileHooks:
    def __init__(self, ask: Callable[..., Any], files: dict[str, Any]) -> None:
        """`files` gives the `private` and `shared` folders, the copy's `prefix`, and two times."""
        self._ask, self._files = ask, files
        self._temporary = os.path.realpath(tempfile.gettempdir())  # which tries to write there
        self._thread = threading.local()
        self.read: set[str] = set()

    def _is_shared(self, path: str) -> bool:
        return is_within(path, self._files["shared"]) or is_compiler_cache(path)

    def _write(self, path: str | None, how: str) -> None:
        if path is None or is_within(path, self._files["private"]) or self._is_shared(path):
            return

        if refusal := self._ask("write", path, how, os.getpid()):
            raise PermissionError(refusal)
        with contextlib.suppress(OSError):
            os.chdir(os.getcwd())  # so that relative paths go through any new overlay

    def _read(self, path: str | None) -> None:
        if path is None or self._is_shared(path := path.removeprefix(self._files["prefix"])):
            return

        with contextlib.suppress(OSError, ValueError):
            status = os.stat(path)
            is_newer = self._files["baseline_began"] < status.st_ctime_ns <= self._files["began"]
            if stat.S_ISREG(status.st_mode):
                self.read.add(path)
                if is_newer:
                    self._ask("changed", path)

    def _open(self, name: Any, _: Any, flags: int) -> None:
        if not flags & os.O_WRONLY and not flags & os.O_TRUNC:
            self._read(_resolve(name))
        if flags & _WRITING and not os.path.isdir(name):
            self._write(_resolve(name), "append" if flags & os.O_APPEND else "write")

    def _rename(self, source: Any, target: Any, source_in: int, target_in: int) -> None:
        self._write(_resolve(source, source_in, follows=False), "remove")
        self._write(_resolve(target, target_in, follows=False), "write")

    def _remove(self, name: Any, folder: int | None = None) -> None:
        self._write(_resolve(name, folder, follows=False), "remove")

    def _link(self, _: Any, name: Any, *folders: int) -> None:
        self._write(_resolve(name, folders[-1], follows=False), "write")

    def _make_folder(self, name: Any, _: int, folder: int) -> None:
        self._write(_resolve(name, folder), "folder")

    def _make_temporary(self, name: Any) -> None:
        """It holds no input, and may hold a socket, which cannot be reached through an overlay."""
        if (path := _resolve(name)) and os.path.dirname(path) == self._temporary:
            self._ask("share", path)

    def install(self) -> None:
        handlers: dict[str, Callable[..., None]] = {
            "open": self._open,
            "os.truncate": lambda name, _: self._write(_resolve(name), "write"),
            "os.rename": self._rename,
            "os.mkdir": self._make_folder,
            **dict.fromkeys(("os.remove", "os.rmdir", "shutil.rmtree"), self._remove),
            **dict.fromkeys(("os.link", "os.symlink"), self._link),
            **dict.fromkeys(("tempfile.mkstemp", "tempfile.mkdtemp"), self._make_temporary),
        }

        def hear(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers and not getattr(self._thread, "is_asking", False):
                self._thread.is_asking = True
                try:
                    handlers[event](*arguments)
                finally:
                    self._thread.is_asking = False

        sys.addaudithook(hear)

    def wrap_native(self, module: ModuleType) -> None:
        """Call it for each module that has just been imported."""
        if module.__name__ not in _NATIVE:
            return

        name, place, keyword, how = _NATIVE[module.__name__]
        function = getattr(module, name)

        @functools.wraps(function)
        def hooked(*args: Any, **kwargs: Any) -> Any:
            path = _resolve(args[place] if len(args) > place else kwargs.get(keyword))
            if how == "read":
                self._read(path)
            else:
                self._write(path, how)
            return function(*args, **kwargs)

        setattr(module, name, hooked)
