"""Static scales and smoothing for one recipe, from the ranges of a layer and its neighbours."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from .._emu.amax import for_heads
from .._emu.native import Role
from .._emu.recipe import Recipe
from .._runtime.values import LayerValues, amax_name
from .ranges import Ranges

_EXPERT = re.compile(r"((?:^|\.)experts\.)\d+(?=\.)")


@dataclass
class Sharing:
    """How engines join layers. It does not depend on which of them are selected."""

    groups: dict[str, str]  # by path: the fused group, whose layers take the same tensor
    norms: dict[str, str]  # by path: the norm that feeds it, and only linear layers


def _greatest(tensors: Iterable[Tensor]) -> Tensor:
    return functools.reduce(torch.maximum, tensors)


def _peak(channels: Tensor, factors: Tensor | None) -> Tensor:
    """Rounding keeps the order of values, so this is exactly the amax of the smoothed tensor."""
    scaled = channels if factors is None else (channels * factors).to(channels.dtype)
    return scaled.amax().float().view(1)


class Deriver:
    def __init__(self, ranges: dict[str, Ranges], sharing: Sharing) -> None:
        self._ranges, self._sharing = ranges, sharing
        self._experts: dict[str, list[Ranges]] = defaultdict(list)
        self._groups: dict[str, list[Ranges]] = defaultdict(list)
        self._readers: dict[str, list[Ranges]] = defaultdict(list)
        self._expert_groups = {
            _EXPERT.sub(r"\1", path): _EXPERT.sub(r"\1", group)
            for path, group in sharing.groups.items()
        }
        for name, each in ranges.items():
            self._experts[_EXPERT.sub(r"\1", name)].append(each)
            if each.weights and (group := self._group_of(each)):
                self._groups[group].append(each)
            if each.weights and each.path in sharing.norms:
                self._readers[sharing.norms[each.path]].append(each)

    def _group_of(self, each: Ranges) -> str | None:
        """An expert that the baseline never reached is joined as the others of its block are."""
        if not (found := _EXPERT.search(each.path)):
            return self._sharing.groups.get(each.path)
        group = self._expert_groups.get(_EXPERT.sub(r"\1", each.path))
        return group and group + found[0]

    def _fused_with(self, name: str) -> list[Ranges]:
        """Itself included."""
        return self._groups.get(self._group_of(self._ranges[name]) or "") or [self._ranges[name]]

    def _smoothed_with(self, name: str, recipe: Recipe) -> list[Ranges]:
        """The layers that share its factors, itself included; none if it is not smoothed."""
        if recipe.smooths_all:
            return self._fused_with(name)
        return self._readers.get(self._sharing.norms.get(self._ranges[name].path, ""), [])

    @staticmethod
    def _smoothing(parts: list[Ranges], width: int, alpha: float) -> Tensor:
        inputs = _greatest(each.inputs[width] for each in parts if width in each.inputs).float()
        weights = _greatest(each.weights[width] for each in parts).float()
        factors = inputs**alpha / weights ** (1 - alpha)
        return factors.where((inputs > 0) & (weights > 0), 1.0).clamp_(1e-4, 1e4)

    def _add_input_amaxes(self, values: LayerValues, name: str) -> None:
        """The experts of a block share one, unless each has its own smoothing."""
        own = self._ranges[name]
        is_shared = not values.smoothing or not own.was_reached
        peers = self._experts[_EXPERT.sub(r"\1", name)] if is_shared else [own]

        by_width = {}
        for width in own.weights:
            if seen := [each.inputs[width] for each in peers if width in each.inputs]:
                factors = values.smoothing.get(width)
                by_width[width] = _peak(_greatest(seen), None if factors is None else 1 / factors)

        if by_width:
            values.amaxes["a"] = _greatest(by_width.values())
        if len(by_width) > 1:
            values.amaxes |= {amax_name("a", width): amax for width, amax in by_width.items()}

    def _add_weight_amax(self, values: LayerValues, name: str, recipe: Recipe) -> None:
        """Under static input scales, a fused group has one. Several weights of a layer do not."""
        own, parts = self._ranges[name], self._fused_with(name)
        is_shared = Role.FACTOR_A in static_roles(recipe) and len(parts) > 1
        is_wanted = is_shared or recipe.amax_sources[Role.FACTOR_B] == "static"
        if is_wanted and own.weight_count == 1 and recipe.needs_tensor_amax(Role.FACTOR_B):
            (width,) = own.weights
            channels = _greatest(each.weights[width] for each in (parts if is_shared else [own]))
            values.amaxes["b"] = _peak(channels, values.smoothing.get(width))

    def values(self, name: str, recipe: Recipe) -> LayerValues:
        """All but what only a pass with this very recipe can show."""
        own = self._ranges[name]
        values = LayerValues(samples=own.samples)
        if recipe.smooth is not None and (parts := self._smoothed_with(name, recipe)):
            values.smoothing = {w: self._smoothing(parts, w, recipe.smooth) for w in own.inputs}

        unrotated = [role for role in static_roles(recipe) if not recipe.rotates[role]]
        for role in unrotated:
            key = Role.NAMES[role]
            if (amax := own.amaxes.get(key)) is not None:
                values.amaxes[key] = amax if recipe.is_by_head(role) else for_heads(amax, 1)

        if own.weights and Role.FACTOR_A in unrotated:
            self._add_input_amaxes(values, name)
        if not recipe.rotates[Role.FACTOR_B]:
            self._add_weight_amax(values, name, recipe)
        return values


def static_roles(recipe: Recipe) -> list[int]:
    return [role for role, source in enumerate(recipe.amax_sources) if source == "static"]


def roles_to_measure(recipe: Recipe) -> list[int]:
    """Static scales that ranges cannot give: of rotated tensors, and of gradients."""
    return [role for role in static_roles(recipe) if recipe.rotates[role] or role >= Role.GRADIENT]
