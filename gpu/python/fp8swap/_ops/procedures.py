"""The emulator as plain functions on tensors. Rows and 1xN blocks run along `axis`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from .. import _ops
from .._emu.native import Operation, Role
from .._emu.spelling import as_text
from .._emu.statistics import Statistics
from .._runtime.switch import DEFAULT_RECIPE, ENABLED

if TYPE_CHECKING:
    import torch
    from torch import Tensor


def _counting_layer(recipe: str, statistics: Statistics) -> Any:
    from .._runtime.layer import Layer, layer_of

    layer = Layer(recipe)
    if state := layer_of(recipe).state:
        layer.use_state(state)
    layer.collect_into({Role.FACTOR_A: statistics})
    return layer


def _require_floating(x: Any, function: str) -> None:
    if not _ops.cast.is_floating(x):
        found = getattr(x, "dtype", type(x).__name__)
        raise TypeError(f"{function} takes a dense f32, bf16 or fp16 tensor, not {found}.")


def quantize(
    x: Tensor,
    recipe: str | int = DEFAULT_RECIPE,
    *,
    axis: int = -1,
    statistics: Statistics | None = None,
) -> Tensor:
    """The values of `x` after a trip through the recipe's format, in the dtype of `x`.

    Gradients pass straight through.
    """
    if not ENABLED or not _ops.cast.is_floating(x):
        return x

    recipe = as_text(recipe)
    is_counted = statistics is not None and not sys.modules["torch"].compiler.is_compiling()
    layer = _counting_layer(recipe, statistics) if statistics and is_counted else recipe
    return _ops.cast.cast(x, layer, Role.FACTOR_A, axis, Operation.QUANTIZE)


def encode(
    x: Tensor,
    recipe: str | int = DEFAULT_RECIPE,
    *,
    axis: int = -1,
    packed: bool = False,
    statistics: Statistics | None = None,
) -> tuple[Tensor, Tensor]:
    """The codes of `x`, a byte each, and one f32 scale for each block.

    With `packed`, two 4-bit codes share a byte along the last dimension, the first in its low half.
    """
    from .._emu import launch
    from .._runtime.layer import layer_of

    _require_floating(x, "encode")
    width = _packed_width(x, axis, x.size(-1) if x.dim() else 0) if packed else None
    kind = launch.Kind(as_text(recipe), Role.FACTOR_A, Operation.ENCODE, axis)
    state = layer_of(kind.recipe).state  # which holds a static or delayed scale
    run = state.encode if state else launch.encode
    return run(x.detach(), kind._replace(packed_width=width), statistics, None)


def decode(
    codes: Tensor,
    scales: Tensor,
    recipe: str | int = DEFAULT_RECIPE,
    *,
    axis: int = -1,
    packed: bool = False,
    width: int | None = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """The values that `encode` stored, as f32 unless `dtype` says otherwise.

    `width` is the size of the last dimension, needed only when it is packed and odd.
    """
    import torch

    from .._emu import launch

    recipe = as_text(recipe)
    wanted, dtype = launch.code_dtype(recipe, Role.FACTOR_A), dtype or torch.float32
    if codes.element_size() != wanted.itemsize:
        raise TypeError(f"The codes of '{recipe}' are {wanted}, not {codes.dtype}.")
    if dtype not in launch.DTYPES:
        raise TypeError(f"decode gives f32, bf16 or fp16, not {dtype}.")

    if packed:
        width = _packed_width(codes, axis, 2 * codes.size(-1) if width is None else width)
        if (width + 1) // 2 != codes.size(-1):
            raise ValueError(f"{codes.size(-1)} bytes cannot hold a row of {width} packed codes.")
    kind = launch.Kind(recipe, Role.FACTOR_A, Operation.DECODE, axis, dtype)
    return launch.decode(codes, scales, kind._replace(packed_width=width if packed else None))


def _packed_width(x: Tensor, axis: int, width: int) -> int:
    if x.dim() == 0 or axis not in (-1, x.dim() - 1):
        raise ValueError("Codes are packed along the last dimension. Move the axis there first.")
    return width


def hadamard(
    x: Tensor, size: int | None = None, *, axis: int = -1, seed: int = 0, inverse: bool = False
) -> Tensor:
    """Multiplies each run of `size` values by the orthogonal matrix of incoherence processing.

    That is random signs, which `seed` picks, and then a normalised Hadamard matrix. The default
    size is the largest power of two up to 128 that divides the dimension.
    """
    _require_floating(x, "hadamard")
    if size is not None and (size not in [2**n for n in range(1, 9)] or x.size(axis) % size):
        raise ValueError(f"{size} is not a power of two from 2 to 256 that divides {x.size(axis)}.")

    recipe = f"e4m3,icp,seed={seed},block={'tensor' if size is None else f'1x{size}'}"
    operation = Operation.ROTATE_BACK if inverse else Operation.ROTATE
    return _ops.cast.cast(x, recipe, Role.FACTOR_A, axis, operation)
