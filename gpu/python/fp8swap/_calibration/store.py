"""What has been measured for one model and its calibration data: a folder that processes share.

Each pass over the data adds a file of ranges. Each layer that is fitted adds a file for its recipe.
"""

import hashlib
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .._emu.recipe import Recipe
from .._runtime.values import LayerValues
from .._runtime.values_file import Entry, ValuesFile, write_values
from .deriving import Deriver, Sharing
from .gptq import Gptq
from .method import Method
from .ranges import Ranges
from .scales import MeasuredScales
from .weighted import WeightedScales

# In order: weights are fitted under the static scales.
METHODS: list[type[Method]] = [MeasuredScales, WeightedScales, Gptq]


def read_ranges(file: ValuesFile) -> dict[str, Ranges]:
    return {
        name: Ranges.from_entry(facts, file.tensors(name, "ranges."))
        for name, facts in file.layers.items()
    }


class Store:
    def __init__(self, folder: Path, sharing: Sharing) -> None:
        self.folder, self.sharing = folder, sharing
        self._key = hashlib.sha256(repr(sharing).encode()).hexdigest()
        self._forget()

    def _forget(self) -> None:
        self.ranges: dict[str, Ranges] = {}
        self.sites: set[str] = set()  # whose ranges have been looked for
        self._read: set[Path] = set()
        self._deriver = Deriver({}, self.sharing)

    def clear(self) -> None:
        for path in self.folder.glob("*.safetensors"):
            path.unlink()
        self._forget()

    def is_whole(self) -> bool:
        """Whether all its files can be read."""
        try:
            for path in self.folder.glob("*.safetensors"):
                ValuesFile(path)
        except ValueError:
            return False
        return True

    def refresh(self) -> None:
        """Takes in what has been added since."""
        for path in sorted(set(self.folder.glob("ranges-*")) - self._read):
            file = ValuesFile(path)
            for name, ranges in read_ranges(file).items():
                if self.ranges.setdefault(name, ranges) is not ranges:
                    self.ranges[name].merge(ranges)

            self.sites.update(file.about["sites"])
            self._read.add(path)
            self._deriver = Deriver(self.ranges, self.sharing)

    def _add(self, layers: dict[str, Entry], **about: Any) -> None:
        write_values(self.folder / f"ranges-{uuid.uuid4().hex}.safetensors", layers, **about)

    def add_ranges(self, ranges: dict[str, Ranges]) -> None:
        """Each process of a pass adds its own."""
        self._add({name: each.entry() for name, each in ranges.items()}, sites=[])

    def complete(self, sites: Iterable[str]) -> None:
        """After a pass that succeeded. Those of `sites` that have no ranges never ran in it."""
        self.refresh()
        seen = {each.site for each in self.ranges.values()}
        self._add({}, sites=sorted({*sites, *seen}))
        self.refresh()

    def _fitted_path(self, name: str, recipe: Recipe) -> Path:
        digest = hashlib.sha256(repr((name, recipe.canonical, self._key)).encode()).hexdigest()
        return self.folder / f"fitted-{digest[:32]}.safetensors"

    def add_fitted(self, name: str, recipe: Recipe, values: LayerValues) -> None:
        entry = {"recipe": recipe.canonical}, values.tensors()
        write_values(self._fitted_path(name, recipe), {name: entry})

    def methods_for(self, name: str, recipe: Recipe) -> list[type[Method]]:
        ranges = self.ranges.get(name)
        is_reached = ranges is None or ranges.was_reached
        return [kind for kind in METHODS if is_reached and kind.is_needed(recipe, ranges)]

    def is_pending(self, name: str, recipe: Recipe) -> bool:
        return bool(self.methods_for(name, recipe)) and not self._fitted_path(name, recipe).exists()

    def values(self, name: str, recipe: Recipe) -> LayerValues | None:
        """None for a layer that calibration knows nothing of."""
        if name not in self.ranges:
            return None
        if self._fitted_path(name, recipe).exists():
            return ValuesFile(self._fitted_path(name, recipe)).values(name, recipe)
        return self._deriver.values(name, recipe)

    def save(self, path: Path, recipes: dict[str, Recipe], **about: Any) -> None:
        """One file with the values of these layers, and all ranges, so that it can be reused."""
        layers: dict[str, Entry] = {name: each.entry() for name, each in self.ranges.items()}
        for name, recipe in recipes.items():
            facts, named = layers[name]
            facts["recipe"] = recipe.canonical
            named |= (self.values(name, recipe) or LayerValues()).tensors()

        write_values(path, layers, **about, sites=sorted(self.sites))

    def take_from(self, file: ValuesFile, recipes: dict[str, Recipe]) -> None:
        """A saved file's values, for the layers that have the recipe that they were made for."""
        for name, recipe in recipes.items():
            is_held = file.layers.get(name, {}).get("recipe") == recipe.canonical
            if is_held and not self._fitted_path(name, recipe).exists():
                self.add_fitted(name, recipe, LayerValues.from_tensors(file.tensors(name)))
