"""Weighted scales: each block of a weight takes the scale whose error matters least to the output.

For a block's rounding error e that is e H e', where H is the Hessian of the inputs that meet the
block. For a scale that spans a whole row H would be large, so its diagonal and a Nystrom sketch
stand in for it. Each value is still rounded to nearest, so the weight's format does not change.
"""

import functools
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._emu import launch
from .._emu.amax import measure_amax
from .._emu.formats import finfo
from .._emu.launch import Kind
from .._emu.native import Operation, Role
from .._emu.recipe import Recipe
from .._evaluation.measures import rows_at_a_time
from .._ops.factors import wide_product
from .._runtime.values import FittedWeight
from .fitter import Fitter, encode, rotated, steps_of, unscaled

_DAMPING = 0.01  # of a block's mean diagonal, for an expert that saw few tokens
_SKETCH_RANK = 128

# What the usual scale is multiplied by. It comes first, and so wins a tie.
_POWERS_OF_TWO = (1.0, 2.0, 0.5)
_ONE_BINADE = tuple(2 ** (step / 48) for step in range(48))  # where range is to spare
_EITHER_SIDE = tuple(2 ** (step / 24) for step in (0, *range(-15, 0), *range(1, 17)))
_E4M3_CODES_AWAY = (0, -3, -2, -1, 1, 2, 3, 4, 5, 6, 7)

_SCALE_TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


class _Sketch(NamedTuple):
    """H is about diag(rest) + factor factor'."""

    rest: Tensor
    factor: Tensor


@functools.lru_cache(maxsize=16)
def _probes(width: int, device: torch.device) -> Tensor:
    """Orthonormal columns in random directions, the same in every process."""
    generator = torch.Generator().manual_seed(0)
    drawn = torch.randn(width, min(width, _SKETCH_RANK), generator=generator, device="cpu")
    return torch.linalg.qr(drawn.float()).Q.to(device)


def _sketch(moments: Tensor) -> _Sketch:
    """From H's diagonal, in the first row, and its products with the probes."""
    diagonal, probed = moments[0].double(), moments[1:].T.double()
    values, vectors = torch.linalg.eigh(_probes(len(probed), probed.device).double().T @ probed)

    # Directions below the error of sums in f32 are left to the diagonal.
    factor = probed @ (vectors * torch.where(values > 1e-6 * values[-1], values.rsqrt(), 0.0))
    return _Sketch((diagonal - factor.square().sum(1)).clamp(min=0).float(), factor.float())


def _in_blocks(x: Tensor, width: int) -> Tensor:
    """[rows, columns] as [blocks, rows, width]."""
    return pad(x, (0, -x.size(1) % width)).unflatten(1, (-1, width)).transpose(0, 1)


def _e4m3_candidates(scales: Tensor, amax: Tensor, recipe: Recipe) -> list[Tensor]:
    """The scale of the whole tensor stays as it is, since a fused group may share it."""
    grid = finfo(recipe.get("format", Role.FACTOR_B))
    outer = amax / (grid.max + 0.5 * (not grid.is_symmetric)) / finfo("e4m3").max
    codes = (scales / outer).clamp(max=finfo("e4m3").max).to(torch.float8_e4m3fn).view(torch.uint8)
    moved = ((codes.int() + away).clamp(1, 126).byte() for away in _E4M3_CODES_AWAY[1:])
    return [scales, *(each.view(torch.float8_e4m3fn).float() * outer for each in moved)]


def _candidates(scales: Tensor, amax: Tensor, recipe: Recipe, dtype: torch.dtype) -> list[Tensor]:
    """Scales near the usual ones, which the recipe's type of scale holds exactly."""
    kind = recipe.get("scale", Role.FACTOR_B)
    if kind == "e4m3":
        return _e4m3_candidates(scales, amax, recipe)

    has_range = finfo(recipe.get("format", Role.FACTOR_B)).exponent_bits >= 4
    factors = _POWERS_OF_TWO if kind == "e8m0" else _ONE_BINADE if has_range else _EITHER_SIDE
    held_in = dtype if kind == "match" else _SCALE_TYPES.get(kind, torch.float32)
    return [(scales * factor).to(held_in).float() for factor in factors]


def _losses(blocks: Tensor, steps: Tensor, hessian: Tensor | _Sketch, kind: Kind) -> Tensor:
    """For each block and row. `steps` is [blocks, rows, 1]."""
    exact = blocks / steps
    errors = launch.cast_values(exact, kind).sub_(exact)
    if isinstance(hessian, _Sketch):
        sums = (errors @ hessian.factor).square_().sum(-1) + errors.square_() @ hessian.rest
    else:
        sums = torch.bmm(errors, hessian).mul_(errors).sum(-1)
    return sums.mul_(steps[..., 0].square())


class WeightedScales(Fitter):
    name = "weighted"

    def moments(self, inputs: Tensor, recipe: Recipe) -> Tensor:
        if not (width := recipe.block_width(Role.FACTOR_B)):
            inputs = inputs.float()
            probed = (inputs @ _probes(inputs.size(1), inputs.device)).T @ inputs
            return torch.cat([inputs.square().sum(0, keepdim=True), probed])
        blocks = _in_blocks(inputs, width)
        return wide_product(blocks.mT, blocks)

    @staticmethod
    def _best(
        rows: Tensor, candidates: list[Tensor], hessian: Tensor | _Sketch, recipe: Recipe
    ) -> Tensor:
        """For some rows, and their scales [rows of blocks, blocks]."""
        width = recipe.block_width(Role.FACTOR_B) or rows.size(1)
        height = len(rows) if len(candidates[0]) == 1 else recipe.square_side(Role.FACTOR_B)
        blocks = _in_blocks(pad(rows.float(), (0, 0, 0, -len(rows) % height)), width).contiguous()
        kind = Kind(unscaled(recipe), Role.FACTOR_B, Operation.QUANTIZE)

        losses = []
        for scales in candidates:
            steps = scales.repeat_interleave(height, 0).T[..., None]
            losses.append(_losses(blocks, steps, hessian, kind).T.unflatten(0, (-1, height)).sum(1))
        best = torch.stack(losses).nan_to_num_(torch.inf).min(0, keepdim=True).indices
        return torch.stack(candidates).gather(0, best)[0]

    def fit(
        self, weight: Tensor, hessian: Tensor | None, recipe: Recipe, amax: Tensor | None
    ) -> FittedWeight:
        codes, scales = encode(weight, f"{recipe.text},round=even", amax)
        is_whole = scales.numel() == 1
        if hessian is None or (is_whole and amax is not None) or not weight.any():
            return FittedWeight(codes, scales)

        weighting = hessian if recipe.block_width(Role.FACTOR_B) else _sketch(hessian)
        if weighting is hessian:
            diagonal = hessian.diagonal(dim1=1, dim2=2)
            diagonal += _DAMPING * diagonal.mean(1, keepdim=True)

        target = rotated(weight, recipe)
        margin = 2.0 ** int(recipe.get("margin", Role.FACTOR_B))
        amax = measure_amax(target) if amax is None else amax.to(weight.device) * margin
        height = len(target) if is_whole else recipe.square_side(Role.FACTOR_B)
        count = -(-rows_at_a_time(target) // height)

        pieces = zip(
            target.split(count * height), torch.atleast_2d(scales).split(count), strict=True
        )
        chosen = [
            self._best(rows, _candidates(usual, amax, recipe, weight.dtype), weighting, recipe)
            for rows, usual in pieces
        ]
        scales = torch.cat(chosen).reshape(scales.shape).contiguous()
        codes = encode(target / steps_of(target, scales, recipe), unscaled(recipe))[0]
        return FittedWeight(codes, scales)
