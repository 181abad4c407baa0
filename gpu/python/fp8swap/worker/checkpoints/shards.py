"""Writes tensors to safetensors files, holding no more than one file's worth at a time.

A journal names the files that are complete, so that an export that was killed can go on.
"""

import contextlib
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import safetensors.torch
from torch import Tensor

_SHARD_BYTES = 256 << 20, 4 << 30
_SHARDS_OF_ORIGINAL = 16
_JOURNAL = "journal.json"


def shard_bytes(original: int) -> int:
    """A small part of the model, so that the host need not hold much of it."""
    return max(_SHARD_BYTES[0], min(original // _SHARDS_OF_ORIGINAL, _SHARD_BYTES[1]))


class Shards:
    def __init__(self, folder: Path, size: int, key: str) -> None:
        """Of what is in the folder, it keeps only shards that were written under the same `key`."""
        self._folder, self._size, self._key = folder, size, key
        self._pending: dict[str, Tensor] = {}
        self._written: list[list[str]] = []
        self._steps = self._steps_written = self._pending_bytes = self.bytes = 0

        with contextlib.suppress(OSError, ValueError, KeyError):
            journal = json.loads((folder / _JOURNAL).read_text())
            if journal["key"] == key and all(
                self._path(n).exists() for n in range(len(journal["names"]))
            ):
                self._written, self._steps_written, self.bytes = (
                    journal[name] for name in ("names", "steps", "bytes")
                )

        self.resumed = len(self._written)
        for path in set(folder.iterdir()) - {
            folder / _JOURNAL,
            *map(self._path, range(self.resumed)),
        }:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        self._note()

    def _path(self, number: int) -> Path:
        return self._folder / f"shard-{number}"

    def _note(self) -> None:
        journal = {
            "key": self._key,
            "names": self._written,
            "steps": self._steps_written,
            "bytes": self.bytes,
        }
        (self._folder / "journal").write_text(json.dumps(journal))
        (self._folder / "journal").replace(self._folder / _JOURNAL)

    def add(self, make: Callable[[], dict[str, Tensor]]) -> None:
        """What `make` gives goes into one file, so that a weight and its scales are never apart."""
        if self._steps >= self._steps_written:
            tensors = {name: x.cpu().contiguous() for name, x in make().items()}
            size = sum(x.nbytes for x in tensors.values())
            if self._pending and self._pending_bytes + size > self._size:
                self._write()
            self._pending |= tensors
            self._pending_bytes += size
        self._steps += 1

    def _write(self) -> None:
        path = self._path(len(self._written))
        safetensors.torch.save_file(self._pending, path, metadata={"format": "pt"})
        path.chmod(self._folder.stat().st_mode & 0o666)  # safetensors makes its files private
        with path.open("rb") as file:
            os.fsync(file.fileno())

        self._written.append(list(self._pending))
        self.bytes += self._pending_bytes
        self._pending, self._pending_bytes, self._steps_written = {}, 0, self._steps
        self._note()

    def finish(self) -> int:
        """Names the files, now that their count is known, and returns it."""
        if self._pending:
            self._write()
        count = len(self._written)
        weight_map: dict[str, str] = {}
        for number, names in enumerate(self._written):
            name = f"model-{number + 1:05}-of-{count:05}" if count > 1 else "model"
            self._path(number).rename(self._folder / f"{name}.safetensors")
            weight_map |= dict.fromkeys(names, f"{name}.safetensors")

        if count > 1:
            index = {"metadata": {"total_size": self.bytes}, "weight_map": weight_map}
            (self._folder / "model.safetensors.index.json").write_text(json.dumps(index, indent=2))
        (self._folder / _JOURNAL).unlink()
        return count
