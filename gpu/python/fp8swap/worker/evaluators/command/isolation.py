"""Gives one evaluation of a command the user's files, and keeps what it writes apart from them.

The working folder and the opened tree are covered by overlays, or else copied. A Python in the
command asks before it writes anywhere else (see `file_hooks`).
"""

import contextlib
import itertools
import json
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ...faults import Refusal
from . import mounts
from .places import is_within, outermost

_MOST_COPIED_BYTES = 4 << 30
_MOST_COPIED_FILES = 100_000
_MOST_OWNERS_CHECKED = 20_000


def _is_environment(folder: str) -> bool:
    return any(os.path.exists(f"{folder}/{name}") for name in ("pyvenv.cfg", "conda-meta"))


def _walk(folder: str, left_out: list[str]) -> Iterator[tuple[str, os.stat_result, bool]]:
    """Each readable entry, before those inside it, and whether it is a folder that is left out."""
    for parent, folders, files in os.walk(folder):
        skipped = set()
        for name in folders + files:
            path = os.path.join(parent, name)
            with contextlib.suppress(OSError):
                status = os.lstat(path)
                if stat.S_ISDIR(status.st_mode) and (path in left_out or _is_environment(path)):
                    skipped.add(name)
                yield path, status, name in skipped
        folders[:] = [name for name in folders if name not in skipped]


class Isolation:
    """With nothing to redirect a write, it allows new files and takes them away afterwards."""

    prefix = ""  # of the paths at which the command sees the folders

    def __init__(self, folders: list[str], shared: list[str], scratch: str) -> None:
        self.folders, self.shared, self._scratch = folders, list(shared), scratch
        self._created: list[str] = []
        self._made_folders: list[str] = []

    def place(self, text: str) -> str:
        """An argument or a variable's value, with its paths as the command must name them."""
        return text

    def command(self, words: list[str]) -> list[str]:
        return words

    def before_writing(self, path: str, how: str, process: int) -> None:
        """`how` is "write", "append", "folder", or "remove". It raises a Refusal to forbid that."""
        if is_within(path, self.shared + self._created) or path in self._made_folders:
            return

        if not os.path.lexists(path):
            if how != "remove":
                (self._made_folders if how == "folder" else self._created).append(path)
            return

        is_harmless = how == "folder" or (how == "append" and not is_within(path, self.folders))
        holds_data = os.path.isdir(path) or (os.path.isfile(path) and os.path.getsize(path) > 0)
        if holds_data and not is_harmless:
            raise Refusal(
                f"The command would change {path}, which cannot be protected on this machine, so "
                "it was stopped first. Have it write to a relative path inside the working "
                "folder, or to a new folder."
            )

    def _written(self) -> Iterator[tuple[str, str]]:
        """Where each file is now, and the path that the command meant."""
        return ((path, path) for path in self._created if os.path.lexists(path))

    def finish(self, kept: Path | None) -> None:
        """Moves all that the command wrote into `kept`, or else deletes it."""
        here = os.getcwd()
        for source, meant in list(self._written()):
            name = os.path.relpath(meant) if is_within(meant, [here]) else f"elsewhere{meant}"
            target = (kept or Path(self._scratch, "discarded")) / name
            if os.path.lexists(source):  # unless it went with its folder
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(source, target)

        for folder in sorted(self._made_folders, reverse=True):
            with contextlib.suppress(OSError):
                os.rmdir(folder)


class Overlaid(Isolation):
    def __init__(self, folders: list[str], shared: list[str], scratch: str) -> None:
        super().__init__(folders, shared, scratch)
        self._covers = self._new_covers(folders)

    def _new_covers(self, folders: list[str]) -> dict[str, str]:
        """An overlay ends at a mount, such as a container's volume, so that gets its own."""
        volumes = [
            path
            for path in mounts.mount_points()
            if is_within(path, folders) and not is_within(path, self.shared)
        ]
        covers = {}
        for folder in sorted({*folders, *filter(os.path.isdir, volumes)}):
            covers[folder] = layers = tempfile.mkdtemp(dir=self._scratch)
            os.mkdir(f"{layers}/upper")
            os.mkdir(f"{layers}/work")
            shutil.copymode(folder, f"{layers}/upper")
        return covers

    def _mounting(self, covers: dict[str, str], join: int = 0) -> list[str]:
        request = {"covers": covers, "shared": [*self.shared, self._scratch], "join": join}
        return [sys.executable, "-I", "-S", mounts.__file__, json.dumps(request)]

    def _mounts(self, covers: dict[str, str], join: int = 0) -> bool:
        return subprocess.run(self._mounting(covers, join), capture_output=True).returncode == 0

    @staticmethod
    def _can_take(path: str, status: os.stat_result) -> bool:
        """In a user namespace, nothing that has another owner or group can be changed."""
        is_own = (status.st_uid, status.st_gid) == (os.geteuid(), os.getegid())
        return is_own or os.geteuid() == 0 or not os.access(path, os.W_OK, follow_symlinks=False)

    def works(self) -> bool:
        entries = (entry for folder in self.folders for entry in _walk(folder, self.shared))
        return (
            "/" not in self.folders
            and all(self._can_take(*e[:2]) for e in itertools.islice(entries, _MOST_OWNERS_CHECKED))
            and self._mounts(self._covers)
        )

    def command(self, words: list[str]) -> list[str]:
        return [*self._mounting(self._covers), *words]

    def before_writing(self, path: str, how: str, process: int) -> None:
        """Covers that folder too, while the command runs."""
        if is_within(path, [*self._covers, *self.shared]):
            return

        start = Path(path) if how == "folder" else Path(path).parent
        folder = str(next(each for each in (start, *start.parents) if each.is_dir()))
        if folder != "/" and (not os.path.lexists(path) or self._can_take(path, os.lstat(path))):
            covers = self._new_covers([folder])
            if self._mounts(covers, join=process):
                self._covers |= covers
                return
        super().before_writing(path, how, process)

    def _written(self) -> Iterator[tuple[str, str]]:
        yield from super()._written()
        for folder, layers in self._covers.items():
            for path, status, _ in _walk(f"{layers}/upper", []):
                if stat.S_ISREG(status.st_mode):
                    yield path, folder + path.removeprefix(f"{layers}/upper")


class Copied(Isolation):
    """The copies stand among links to all that is around them, so that `../data` is still found."""

    def __init__(self, folders: list[str], shared: list[str], scratch: str) -> None:
        super().__init__(folders, shared, scratch)
        self.prefix = os.path.join(scratch, "copy")
        self._copied: dict[str, tuple[int, int]] = {}

        try:
            for path, status, is_left_out in self._list_entries():
                self._copy(path, status, is_left_out)
            self._link_surroundings()
        except OSError as error:
            raise Refusal(
                f"Cannot copy the working folder for the command: {error}. "
                "Free some space, or set XDG_CACHE_HOME to another disk."
            ) from None

    def _list_entries(self) -> list[tuple[str, os.stat_result, bool]]:
        entries, size = [], 0
        for folder in self.folders:
            os.makedirs(self.prefix + folder)
            for entry in _walk(folder, [*self.shared, self._scratch]):
                entries.append(entry)
                size += entry[1].st_size
                if size > _MOST_COPIED_BYTES or len(entries) > _MOST_COPIED_FILES:
                    raise Refusal(
                        f"The command must not change your files. This machine allows no private "
                        f"mount for that, so it would run in a copy of {folder}, which holds more "
                        f"than {_MOST_COPIED_BYTES >> 30} GiB or {_MOST_COPIED_FILES:,} files (as "
                        f"at {entry[0]}). Move large data out of it and leave a symbolic link, "
                        "run from a smaller folder, or use --eval FILE.py."
                    )
        return entries

    @staticmethod
    def _stamp(status: os.stat_result) -> tuple[int, int]:
        return status.st_size, status.st_mtime_ns

    def _copy(self, path: str, status: os.stat_result, is_left_out: bool) -> None:
        copy = self.prefix + path
        if stat.S_ISLNK(status.st_mode):
            os.symlink(self.place(os.readlink(path)), copy)
        elif stat.S_ISDIR(status.st_mode) and not is_left_out:
            os.mkdir(copy)
        elif stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK):
            shutil.copy2(path, copy)
            self._copied[copy] = self._stamp(os.lstat(copy))
        else:
            os.symlink(path, copy)

    def _link_surroundings(self) -> None:
        for parent in {parent for folder in self.folders for parent in Path(folder).parents}:
            for entry in parent.iterdir() if os.access(parent, os.R_OK) else ():
                with contextlib.suppress(FileExistsError):
                    os.symlink(entry, f"{self.prefix}{entry}")

    def place(self, text: str) -> str:
        name, equals, value = text.rpartition("=")
        is_inside = os.path.isabs(value) and is_within(os.path.realpath(value), self.folders)
        return name + equals + self.prefix + os.path.realpath(value) if is_inside else text

    def command(self, words: list[str]) -> list[str]:
        """The program keeps its path, by which a Python finds its environment."""
        is_in_environment = _is_environment(os.path.dirname(os.path.dirname(words[0])))
        return [
            words[0] if is_in_environment else self.place(words[0]),
            *map(self.place, words[1:]),
        ]

    def _written(self) -> Iterator[tuple[str, str]]:
        yield from super()._written()
        for path, status, _ in _walk(self.prefix, []):
            if stat.S_ISREG(status.st_mode) and self._copied.get(path) != self._stamp(status):
                yield path, path.removeprefix(self.prefix)


@contextlib.contextmanager
def isolate(tree: str, shared: list[str], scratch: Path, kept: Path | None) -> Iterator[Isolation]:
    """An overlay's changes need a local disk, so the temporary folder is tried after `scratch`."""
    folders = outermost([os.getcwd(), os.path.realpath(tree)])
    shared = [path for path in shared if not any(is_within(each, [path]) for each in folders)]

    with contextlib.ExitStack() as stack:

        def new_folder(parent: Path | None) -> str:
            folder = tempfile.TemporaryDirectory(prefix="fp8swap-", dir=parent)
            return os.path.realpath(stack.enter_context(folder))

        overlays = (Overlaid(folders, shared, new_folder(parent)) for parent in (scratch, None))
        isolation: Isolation | None = next((each for each in overlays if each.works()), None)
        isolation = isolation or Copied(folders, [*shared, str(scratch)], new_folder(scratch))
        try:
            yield isolation
        finally:
            isolation.finish(kept)
