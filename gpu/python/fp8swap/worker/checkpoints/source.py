"""The files of a model, in a folder or on the Hub at one commit."""

import functools
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import torch
import transformers
from torch import Tensor

from .. import internals
from ..faults import Refusal

_WEIGHTS = "model.safetensors", "pytorch_model.bin"
ADAPTER = "adapter_config.json"


class Source:
    def __init__(self, name: str, revision: str | None = None) -> None:
        self.name, self.is_local = name, Path(name).is_dir()
        if revision and self.is_local:
            raise Refusal(f"{name} is a folder, which has no revisions. Leave out --revision.")

        # The Hub's cache keeps each commit in a folder of that name.
        self.commit = revision
        first = self.find("config.json") or self.find(ADAPTER)
        if first and not self.is_local and re.fullmatch("[0-9a-f]{40}", first.parent.name):
            self.commit = first.parent.name

    def find(self, name: str) -> Path | None:
        """One of its files, which is downloaded if need be."""
        options = internals.MISSING_FILE_IS_NONE
        try:
            found = transformers.utils.cached_file(self.name, name, revision=self.commit, **options)
        except Exception as error:  # transformers and the Hub's client each have their own
            reason = " ".join(str(error).split())[:400]
            raise Refusal(
                f"Cannot load {self.name}: {reason}\n--hf takes a model's name or folder."
            ) from None
        return Path(found) if found else None

    def fetch(self, name: str) -> Path:
        if path := self.find(name):
            return path
        raise Refusal(f"{self.name} has no {name}. Copy or download the model again.")

    def settings(self, name: str) -> Any:
        """A JSON file's contents, or {} if there is no such file."""
        path = self.find(name)
        try:
            return json.loads(path.read_bytes()) if path else {}
        except ValueError as error:
            raise Refusal(f"{path} is not JSON: {error}. Correct that file.") from None

    def list_files(self) -> tuple[list[str], bool]:
        """Their names, and whether those are all. Without a network, only cached ones are known."""
        if not self.is_local:
            import huggingface_hub

            try:
                return sorted(
                    huggingface_hub.list_repo_files(self.name, revision=self.commit)
                ), True
            except Exception:  # the client's faults have no common class
                pass

        folder = (self.find("config.json") or self.fetch(ADAPTER)).parent
        names = (str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
        return sorted(names), self.is_local

    def has_weights(self) -> bool:
        return any(self.find(name) or self.find(f"{name}.index.json") for name in _WEIGHTS)

    def weight_files(self) -> list[str]:
        """Those that transformers loads."""
        for name in _WEIGHTS:
            if self.find(name):
                return [name]
            if index := self.settings(f"{name}.index.json"):
                return sorted(set(index["weight_map"].values()))
        raise Refusal(f"{self.name} has no model.safetensors. Save it with save_pretrained().")

    def weight_paths(self) -> list[Path]:
        return list(map(self.fetch, self.weight_files()))

    @functools.cached_property
    def tensors(self) -> "Tensors":
        return Tensors(self.weight_paths())


@dataclass
class Original:
    """A loaded model, and the files that it came from."""

    model: Any
    source: Source
    adapter: Source | None = None
    merged: list[str] = field(default_factory=list)  # the parameters that the adapter has changed
    data: list[Path] = field(default_factory=list)  # of the user's, which is not to be published


class Tensors:
    """Read one at a time, as they are stored."""

    def __init__(self, paths: list[Path]) -> None:
        self.shapes: dict[str, list[int]] = {}  # in the order of the files
        self._files: dict[str, Path] = {}
        self._pickled: dict[str, Tensor] = {}
        for path in paths:
            try:
                self._list(path)
            except (OSError, RuntimeError, safetensors.SafetensorError) as error:
                raise Refusal(f"Cannot read {path}: {error}. Copy it again.") from None

    def _list(self, path: Path) -> None:
        if path.suffix == ".bin":
            state = torch.load(path, map_location="cpu", weights_only=True)
            self._pickled |= state
            self.shapes |= {name: list(x.shape) for name, x in state.items()}
            return

        with safetensors.safe_open(path, "pt") as file:
            self._files |= dict.fromkeys(file.keys(), path)
            self.shapes |= {name: file.get_slice(name).get_shape() for name in file.keys()}

    def __contains__(self, name: str) -> bool:
        return name in self.shapes

    def __getitem__(self, name: str) -> Tensor:
        if name in self._pickled:
            return self._pickled[name].clone()
        with safetensors.safe_open(self._files[name], "pt") as file:
            return file.get_tensor(name)
