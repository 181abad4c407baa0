"""Weighted scales: each block of a weight takes the scale whose error matters least to the output.

For a block's rounding error e that is e H e', where H is the Hessian of the inputs that meet the
block. A scale that spans a whole row goes by the diagonal of H alone. Each value is still rounded
to nearest, so the format of the weight does not change.
"""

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

# What the usual scale is multiplied by. It comes first, and so wins a tie.
_POWERS_OF_TWO = (1.0, 2.0, 0.5)
_ONE_BINADE = tuple(2 ** (step / 32) for step in range(32))  # where range is to spare
_EITHER_SIDE = tuple(2 ** (step / 24) for step in (0, *range(-15, 0), *range(1, 17)))
_E4M3_CODES_AWAY = (0, -3, -2, -1, 1, 2, 3, 4, 5, 6, 7)

_SCALE_TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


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


def _losses(blocks: Tensor, steps: Tensor, hessian: Tensor, kind: Kind) -> Tensor:
    """For each block and row. `steps` is [blocks, rows, 1]."""
    exact = blocks / steps
    errors = launch.cast_values(exact, kind).sub_(exact)
    if hessian.dim() == 1:
        sums = errors.square_() @ hessian
    else:
        sums = torch.bmm(errors, hessian).mul_(errors).sum(-1)
    return sums.mul_(steps[..., 0].square())


class WeightedScales(Fitter):
    name = "weighted"

    def moments(self, inputs: Tensor, recipe: Recipe) -> Tensor:
        if not (width := recipe.block_width(Role.FACTOR_B)):
            return inputs.float().square().sum(0)
        blocks = _in_blocks(inputs, width)
        return wide_product(blocks.mT, blocks)

    @staticmethod
    def _best(rows: Tensor, candidates: list[Tensor], hessian: Tensor, recipe: Recipe) -> Tensor:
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

        if hessian.dim() > 1:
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
            self._best(rows, _candidates(usual, amax, recipe, weight.dtype), hessian, recipe)
            for rows, usual in pieces
        ]
        scales = torch.cat(chosen).reshape(scales.shape).contiguous()
        codes = encode(target / steps_of(target, scales, recipe), unscaled(recipe))[0]
        return FittedWeight(codes, scales)
