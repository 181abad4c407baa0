"""Writes tensors to safetensors files, holding no more than one file's worth at a time."""

import json
import os
from pathlib import Path

import safetensors.torch
from torch import Tensor

SHARD_BYTES = 4 << 30


class Shards:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._pending: dict[str, Tensor] = {}
        self._pending_bytes = 0
        self._written: list[list[str]] = []
        self.bytes = 0

    def add(self, tensors: dict[str, Tensor]) -> None:
        """They go into one file, so that a weight and its scales are never apart."""
        size = sum(x.nbytes for x in tensors.values())
        if self._pending and self._pending_bytes + size > SHARD_BYTES:
            self._write()

        self._pending |= {name: x.cpu().contiguous() for name, x in tensors.items()}
        self._pending_bytes += size
        self.bytes += size

    def _write(self) -> None:
        path = self._folder / f"shard-{len(self._written)}"
        safetensors.torch.save_file(self._pending, path, metadata={"format": "pt"})
        path.chmod(self._folder.stat().st_mode & 0o666)  # safetensors makes its files private
        with path.open("rb") as file:
            os.fsync(file.fileno())

        self._written.append(list(self._pending))
        self._pending, self._pending_bytes = {}, 0

    def finish(self) -> int:
        """Names the files, now that their count is known, and returns it."""
        self._write()
        count = len(self._written)
        weight_map: dict[str, str] = {}
        for number, names in enumerate(self._written):
            name = f"model-{number + 1:05}-of-{count:05}" if count > 1 else "model"
            (self._folder / f"shard-{number}").rename(self._folder / f"{name}.safetensors")
            weight_map |= dict.fromkeys(names, f"{name}.safetensors")

        if count > 1:
            index = {"metadata": {"total_size": self.bytes}, "weight_map": weight_map}
            (self._folder / "model.safetensors.index.json").write_text(json.dumps(index, indent=2))
        return count
