"""What the methods share that choose a weight's codes and scales from its inputs."""

from collections import defaultdict

import torch
from torch import Tensor

from .._emu import launch
from .._emu.launch import Kind, Piece
from .._emu.native import Operation, Role
from .._emu.recipe import Recipe
from .._ops.calls import Call
from .._runtime.state import State
from .._runtime.values import FittedWeight, sample_of
from .deriving import roles_to_measure
from .method import Fitting, Method
from .ranges import Ranges
from .weights import Matrices, products


def encode(x: Tensor, recipe: str, amax: Tensor | None = None) -> tuple[Tensor, Tensor]:
    return launch.encode(x, Kind(recipe, Role.FACTOR_B, Operation.ENCODE), piece=Piece(amax=amax))


def unscaled(recipe: Recipe) -> str:
    """The recipe that rounds to the codes of its weights."""
    name, flushes = (recipe.get(setting, Role.FACTOR_B) for setting in ("format", "daz"))
    return f"{name},block=none,daz={flushes}"


def steps_of(weight: Tensor, scales: Tensor, recipe: Recipe) -> Tensor:
    """Each value's scale. Decoding ones gives that, whatever the shape of the blocks."""
    one = encode(weight.new_ones(1), unscaled(recipe))[0]
    kind = Kind(f"{recipe.text},icp=none", Role.FACTOR_B, Operation.DECODE, -1, torch.float32)
    return launch.decode(one.expand(weight.shape), scales, kind)


def rotated(x: Tensor, recipe: Recipe) -> Tensor:
    """In the basis in which the recipe rounds its rows."""
    if not recipe.rotates[Role.FACTOR_B]:
        return x
    return launch.cast_values(x.float(), Kind(recipe.text, Role.FACTOR_B, Operation.ROTATE))


class Fitter(Method):
    """It adds up second moments of each weight's inputs: the Hessian of its error, or a part."""

    name: str  # as `fit=` has it

    def __init__(self) -> None:
        self._matrices: dict[Fitting, Matrices] = defaultdict(Matrices)
        self._weights: dict[Fitting, list[Tensor]] = defaultdict(list)
        self._hessians: dict[tuple[Fitting, int | None], Tensor] = {}

    @classmethod
    def is_needed(cls, recipe: Recipe, ranges: Ranges | None) -> bool:
        if ranges is None:
            return recipe.fit == cls.name and recipe.smooth is None and not roles_to_measure(recipe)
        return recipe.fit == cls.name and ranges.weight_count > 0

    def moments(self, inputs: Tensor, recipe: Recipe) -> Tensor:
        """Of inputs [tokens, width], summed over the tokens, in f32."""
        raise NotImplementedError

    def fit(
        self, weight: Tensor, hessian: Tensor | None, recipe: Recipe, amax: Tensor | None
    ) -> FittedWeight:
        """`amax` is given where the whole tensor's is fixed. With no inputs there is no Hessian."""
        raise NotImplementedError

    @torch.no_grad()
    def see(self, layer: Fitting, call: Call) -> None:
        for inputs, matrix in products(call):
            self._weights[layer] += self._matrices[layer].add(matrix)
            if not len(inputs):
                continue

            inputs = inputs.nan_to_num(0.0, 0.0, 0.0)
            if (factors := layer.values.smoothing.get(inputs.size(1))) is not None:
                inputs = inputs / factors.to(inputs.device)
            with torch.autocast(inputs.device.type, enabled=False):
                added = self.moments(rotated(inputs, layer.recipe), layer.recipe)

            key = layer, self._matrices[layer].number(matrix)
            self._hessians[key] = added.add_(self._hessians.get(key, 0))

    def _fit_smoothed(self, layer: Fitting, number: int, weight: Tensor) -> FittedWeight:
        kind = Kind("", Role.FACTOR_B, Operation.ENCODE)
        weight = State(layer.recipe, "", layer.values).smoothed(weight, kind)
        hessian = self._hessians.pop((layer, number), None)
        is_usable = hessian is not None and hessian.isfinite().all() and weight.isfinite().all()

        with torch.autocast(weight.device.type, enabled=False):
            codes, scales = self.fit(
                weight, hessian if is_usable else None, layer.recipe, layer.values.amaxes.get("b")
            )
        return FittedWeight(codes.cpu(), scales if scales is None else scales.cpu())

    @torch.no_grad()
    def finish(self, layer: Fitting) -> None:
        self._matrices.pop(layer, None)
        if weights := self._weights.pop(layer, None):
            layer.values.fitted = [self._fit_smoothed(layer, *each) for each in enumerate(weights)]
            layer.values.samples = torch.stack([sample_of(weight) for weight in weights])
