"""Pairs a quantised checkpoint's layers with those of the loaded original."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ..._emu.recipe import Recipe, parse
from ..._evaluation.measures import relative_error
from ..._evaluation.progress import progress
from ..._runtime.rules import Rules
from ..._runtime.scopes import Scope
from ..._runtime.values import FittedWeight, LayerValues, amax_name, sample_of
from ..faults import Refusal
from . import naming, tensors
from .casts import Scheme, unreadable
from .config import Config
from .engine import Layout
from .source import Source

_MOST_NAMED = 3
_ROUNDING_TO_16_BITS = 2.0**-7


@dataclass
class _Layer:
    """`parts` has the modules that the checkpoint holds each matrix in, with their rows."""

    scheme: Scheme
    parts: naming.Parts = field(default_factory=dict)
    is_transposed: bool = False


class Checkpoint:
    def __init__(self, source: Source, model: Any) -> None:
        self._model, self._state = model, model.state_dict(keep_vars=True)
        self._config, self._tensors = Config(source), source.tensors
        self._layers: dict[str, _Layer] = {}
        self._caches: dict[str, str] = {}  # each attention module's name in the checkpoint

        # To the layout, a layer's packed weight is its weight.
        names = [name.removesuffix("_packed") for name in self._tensors.shapes]
        self._layout = Layout(model, names)

        self._find_layers()
        self._check_the_rest()
        config = self._config
        self._recipes = {path: config.recipe_of(each.scheme) for path, each in self._layers.items()}
        if config.cache:
            self._find_caches()
            self._recipes |= dict.fromkeys(self._caches, config.cache_recipe(config.cache))

    def _is_quantised(self, module: str) -> bool:
        return tensors.is_quantised(self._tensors, module)

    def _find_layers(self) -> None:
        found = set()
        for path, _ in self._model.named_modules():
            place = self._layout.find(path)
            for matrix, parts in place.parts.items():
                if any(map(self._is_quantised, parts)):
                    layer = _Layer(self._config.scheme_of([*parts, path]), {}, place.is_transposed)
                    self._layers.setdefault(path, layer).parts[matrix] = parts
                    found |= set(parts)

        modules = dict.fromkeys(name.rpartition(".")[0] for name in self._tensors.shapes)
        for module in filter(self._is_quantised, modules):
            if module not in found and not module.startswith("mtp"):
                raise Refusal(
                    f"The checkpoint quantises {module}, which is no linear layer of "
                    f"{self._model.name_or_path}. Only linear layers and experts can be compared. "
                    "If it was made from another model, name that with --original."
                )

    def _find_caches(self) -> None:
        for path, _ in self._model.named_modules():
            if stored := self._layout.names.find(naming.saved_name(self._model, f"{path}.k_scale")):
                self._caches[path] = stored.removesuffix(".k_scale")

    def _check_the_rest(self) -> None:
        """Only the quantised weights are replaced, so all else must be the original's."""
        quantised = {matrix.parameter for each in self._layers.values() for matrix in each.parts}
        for names in naming.families(name for name in self._state if name not in quantised):
            originals = {name: naming.tensor_of(self._model, name) for name in names}
            for saved, wanted in naming.as_saved(self._model, originals).items():
                name = self._layout.names.find(saved)
                if name is None or not wanted.is_floating_point() or not wanted.numel():
                    continue
                if (
                    self._tensors.shapes[name] != list(wanted.shape)
                    or relative_error(wanted, self._tensors[name]) > _ROUNDING_TO_16_BITS
                ):
                    raise Refusal(
                        f"{name} is not quantised, yet differs from that of "
                        f"{self._model.name_or_path}. If the checkpoint was made from another "
                        "model, name it with --original. If it was smoothed, its layers cannot "
                        "be compared one by one: measure the original with --scheme and --smooth."
                    )

    def _weights(self, path: str) -> Iterator[tuple[Tensor, Tensor]]:
        """Each matrix of a layer: the original's, and the checkpoint's."""
        layer = self._layers[path]
        for (name, expert), parts in layer.parts.items():
            original = naming.tensor_of(self._model, name)
            original = original if expert is None else original[expert]
            original = original.mT if layer.is_transposed else original
            in_order = sorted(parts, key=lambda part: parts[part].start)
            cast = layer.scheme.weights
            stored = torch.cat([tensors.decode_weight(self._tensors, x, cast) for x in in_order])
            if stored.shape != original.shape:
                raise unreadable(f"has another shape for {in_order[0]} than the original")
            yield original, stored.to(original.dtype)

    def _input_amaxes(self, layer: _Layer) -> dict[str, Tensor]:
        """Engines take the greatest over the experts."""
        inputs = layer.scheme.inputs
        if inputs is None or not inputs.is_static:
            return {}

        found: dict[str, list[Tensor]] = defaultdict(list)
        for matrix, parts in layer.parts.items():
            name = amax_name("a", self._state[matrix.parameter].size(-1))
            amaxes = [tensors.decode_amax(self._tensors, part, inputs, "input") for part in parts]
            found["a"] += amaxes
            found[name] += amaxes
        return {name: torch.cat(amaxes).amax(0, keepdim=True) for name, amaxes in found.items()}

    def recipes(self) -> dict[str, str]:
        """By module path."""
        return {path: recipe.canonical for path, recipe in self._recipes.items()}

    def _holds(self, path: str, recipe: Recipe) -> bool:
        return path in self._recipes and self._recipes[path].canonical == recipe.canonical

    def covers(self, rules: Rules, paths: list[str]) -> bool:
        """Whether it has values for each of these layers that needs some."""
        recipes = {path: parse(rules.recipe_in(Scope(path, path))) for path in paths}
        return all(self._holds(path, x) for path, x in recipes.items() if x.needs_values)

    def values_for(self, path: str, recipe: Recipe) -> LayerValues | None:
        """A layer that is given another recipe is rounded from the original, as usual."""
        return self.values(path) if self._holds(path, recipe) else None

    def values(self, path: str) -> LayerValues:
        if (cache := self._config.cache) and path in self._caches:
            module = self._caches[path]
            return LayerValues(
                {key: tensors.decode_amax(self._tensors, module, cache, key) for key in "kv"}
            )

        pairs = list(self._weights(path))
        return LayerValues(
            self._input_amaxes(self._layers[path]),
            samples=torch.stack([sample_of(original) for original, _ in pairs]),
            fitted=[FittedWeight(stored, None) for _, stored in pairs],
        )

    def describe_worst(self) -> str:
        decibels = {}
        for done, path in enumerate(self._layers):
            progress(done, len(self._layers), "Comparing the weights")
            errors = torch.tensor([relative_error(*pair) for pair in self._weights(path)])
            decibels[path] = float(-20 * errors.nan_to_num(math.inf, math.inf).max().log10())

        ranked = sorted(decibels, key=decibels.__getitem__)
        worst = ", ".join(f"{path} {decibels[path]:.1f} dB" for path in ranked[:_MOST_NAMED])
        if not ranked:
            return "The checkpoint quantises no weights."
        return (
            f"The stored weights with the lowest SQNR against the original's: {worst}. The median "
            f"of {len(ranked)} layers is {decibels[ranked[len(ranked) // 2]]:.1f} dB. "
            "Ranking by layer (rank --split) shows which do most harm."
        )
