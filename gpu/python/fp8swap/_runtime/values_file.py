"""The safetensors file that holds calibrated values. docs/formats.md describes it."""

import json
import os
import re
import uuid
from collections import defaultdict
from pathlib import Path
from typing import Any

from torch import Tensor

from .._emu.recipe import Recipe, parse
from .values import LayerValues

_FORMAT, _VERSION = "fp8swap-calibration", 1
_NUMBERS = re.compile(r"\d+")
_REMEDY = "Write the plan or the patch again with fp8swap, which saves this file beside it."

# What is known of a layer besides its tensors, and those by their names.
Entry = tuple[dict[str, Any], dict[str, Tensor]]


def write_values(path: Path, layers: dict[str, Entry], **about: Any) -> None:
    """The file appears whole or not at all."""
    from safetensors import SafetensorError
    from safetensors.torch import save_file

    facts = {name: entry[0] for name, entry in layers.items()}
    header = {"format": _FORMAT, "version": _VERSION, **about, "layers": facts}
    tensors = {
        f"{name}/{key}": x.contiguous() if key.startswith("codes") else x.contiguous().clone()
        for name, (_, named) in layers.items()
        for key, x in named.items()
    }

    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.touch()
        mode = partial.stat().st_mode
        save_file(tensors, partial, {"fp8swap": json.dumps(header)})
        partial.chmod(mode)
        partial.replace(path)
    except SafetensorError as error:
        raise OSError(str(error)) from None
    finally:
        partial.unlink(missing_ok=True)


class ValuesFile:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        from safetensors import SafetensorError, safe_open

        self.path = os.fspath(path)
        if not os.path.isfile(path):
            raise FileNotFoundError(f"The calibration file {self.path} is missing. {_REMEDY}")

        try:
            self._file = safe_open(self.path, "pt")
            self.about: dict[str, Any] = json.loads(self._file.metadata()["fp8swap"])
            is_newer = self.about["version"] > _VERSION
            self.layers: dict[str, dict[str, Any]] = {} if is_newer else dict(self.about["layers"])
        except (SafetensorError, OSError, ValueError, LookupError, TypeError) as error:
            raise ValueError(f"{path} is not a calibration file ({error}). {_REMEDY}") from None
        if is_newer:
            raise ValueError(f"{path} is from a newer fp8swap. Upgrade fp8swap to use it.")

        self._keys: dict[str, list[str]] = defaultdict(list)
        for key in self._file.keys():
            name, _, own = key.rpartition("/")
            self._keys[name].append(own)

    def tensors(self, name: str, prefix: str = "") -> dict[str, Tensor]:
        wanted = [key for key in self._keys[name] if key.startswith(prefix)]
        return {key: self._file.get_tensor(f"{name}/{key}") for key in wanted}

    def knows_module(self, path: str) -> bool:
        """Whether calibration saw it, or another item of the same lists, such as an expert."""
        seen = {_NUMBERS.sub("", facts["ranges"]["path"]) for facts in self.layers.values()}
        return _NUMBERS.sub("", path) in seen

    def values(self, name: str, recipe: Recipe) -> LayerValues | None:
        """None for a layer that it does not hold."""
        made_for = self.layers.get(name, {}).get("recipe")
        if made_for is None:
            return None
        if parse(made_for).canonical != recipe.canonical:
            raise ValueError(
                f"{self.path} holds values for '{made_for}', but the recipe of {name} is "
                f"'{recipe.text}'. {_REMEDY}"
            )
        return LayerValues.from_tensors(self.tensors(name))
