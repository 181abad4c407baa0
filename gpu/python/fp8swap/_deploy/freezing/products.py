"""Multiplies codes by stored weights: with cuBLAS, with our kernel, or emulated."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor

from ..._emu.native import Role
from ..._ops import factors
from ..._ops.tensor_cores import cublas, launching
from ..._ops.tensor_cores.matrix import (
    HAS_KERNEL,
    LINES_PER_SCALE,
    Matrix,
    Routes,
    has_blocks,
    has_tensor_cores,
)
from ..._runtime.layer import layer_of
from .numerics import Numerics, numerics_of
from .ops import define

Biases = Sequence[Tensor | None]

# Up to this many rows, a product takes as long as reading its weight, and our kernel is faster.
FEW_ROWS = 128

# cuBLAS runs siblings one by one. With fewer multiplications, one would mostly wait for its launch.
_LEAST_WORK_APART = 8 << 30


def _as_rows(a: Matrix) -> Matrix:
    scales = a.scales.reshape(-1, a.scales.size(-1) if a.scales.dim() else 1)
    return Matrix(a.codes.reshape(-1, a.codes.size(-1)), scales, a.block)


def pick(stack: Matrix, at: Tensor | int | None) -> Matrix:
    codes = stack.codes.view(torch.uint8)[at].view(stack.codes.dtype)
    return Matrix(codes, stack.scales[at], stack.block)


def _emulate_stacks(a: Matrix, b: Matrix, numerics: Numerics, dtype: torch.dtype) -> Tensor:
    def factor(stack: Matrix, role: int) -> factors.Factor:
        return factors.Factor(stack.codes.view(torch.uint8), stack.scales, layer, role)

    # The emulator takes one scale for each matrix of a stack as that of a head.
    sides = zip("ab", (a, b), strict=True)
    heads = [f",{name}.block=head" for name, m in sides if m.block == "tensor"]
    layer = layer_of(numerics.recipe + "".join(heads))
    return factors.multiply(factor(a, Role.FACTOR_A), factor(b, Role.FACTOR_B), dtype)


def _emulate(
    a: Matrix, b: Matrix, numerics: Numerics, dtype: torch.dtype, routes: Routes | None
) -> Tensor:
    if routes is None:
        out = _emulate_stacks(pick(_as_rows(a), None), pick(b, None), numerics, dtype)
        return out.view(*a.codes.shape[:-1], len(b.codes))
    if routes.offsets is None:
        return _emulate_stacks(
            a, b if routes.picks is None else pick(b, routes.picks), numerics, dtype
        )

    out = a.scales.new_zeros(len(a.codes), b.codes.size(1), dtype=dtype)
    for group, (start, end) in enumerate(itertools.pairwise([0, *routes.offsets.tolist()])):
        if start < end:
            scales = a.scales[start:end] if LINES_PER_SCALE[a.block] else a.scales[group]
            rows = Matrix(a.codes[start:end], scales, a.block)
            out[start:end] = _emulate(rows, pick(b, group), numerics, dtype, None)
    return out


def _suits_cublas(a: Matrix, weights: Sequence[Matrix], dtype: torch.dtype) -> bool:
    rows = a.codes.numel() // a.codes.size(-1)
    if not has_tensor_cores(a.codes.device) or rows <= FEW_ROWS:
        return False
    if len(weights) > 1 and rows * min([w.codes.numel() for w in weights]) < _LEAST_WORK_APART:
        return False

    fit = [cublas.fits_unpadded(a, weight) for weight in weights]
    return all(fit) and cublas.find_obstacle(a, weights[0], dtype) is None


def _by_cublas(
    a: Matrix, weights: Sequence[Matrix], biases: Biases, numerics: Numerics, dtype: torch.dtype
) -> list[Tensor]:
    rows, shape = _as_rows(a), (*a.codes.shape[:-1], -1)
    return [
        cublas.multiply_unpadded(rows, weight, dtype, numerics.is_fast, bias).view(shape)
        for weight, bias in zip(weights, biases, strict=True)
    ]


def _run(
    a: Matrix,
    weights: Sequence[Matrix],
    biases: Biases,
    numerics: Numerics,
    dtype: torch.dtype,
    routes: Routes | None,
) -> list[Tensor]:
    if not has_tensor_cores(a.codes.device) or not a.codes.numel():
        outs = [_emulate(a, weight, numerics, dtype, routes) for weight in weights]
        return [out if b is None else out.add_(b) for out, b in zip(outs, biases, strict=True)]

    if routes is None and _suits_cublas(a, weights, dtype):
        return _by_cublas(a, weights, biases, numerics, dtype)
    if not HAS_KERNEL:
        raise RuntimeError("A frozen model needs PyTorch 2.7 or newer to run on FP8 tensor cores.")
    return launching.multiply(a, weights, biases, dtype, numerics.is_fast, routes).outs


def _run_flat(
    codes: list[Tensor],
    scales: list[Tensor],
    biases: Biases,
    recipe: str,
    dtype: torch.dtype,
    index: Tensor | None,
    offsets: Tensor | None,
) -> list[Tensor]:
    """The input comes first in `codes` and in `scales`, and then the weights."""
    numerics = numerics_of(recipe)
    blocks = itertools.chain([numerics.input_block], itertools.repeat(numerics.weight_block))
    dense = ([x.contiguous() for x in tensors] for tensors in (codes, scales))
    a, *weights = map(Matrix, *dense, blocks)
    routes = Routes(index, offsets) if weights[0].codes.dim() == 3 else None
    return _run(a, weights, biases, numerics, dtype, routes)


_multiply_op = define(
    "multiply_stored(Tensor[] codes, Tensor[] scales, Tensor?[] biases, str recipe, "
    "ScalarType dtype, Tensor? index, Tensor? offsets) -> Tensor[]",
    _run_flat,
    lambda codes, scales, biases, recipe, dtype, index, offsets: [
        scales[0].new_empty(*codes[0].shape[:-1], w.size(-2), dtype=dtype) for w in codes[1:]
    ],
)


def multiply(
    a: Matrix,
    weights: Sequence[Matrix],
    biases: Biases,
    numerics: Numerics,
    dtype: torch.dtype,
    routes: Routes | None = None,
) -> list[Tensor]:
    """`a @ weight.T + bias` for each weight. Biases are dense, and of `dtype`."""
    if not torch.compiler.is_compiling():
        return _run(a, weights, biases, numerics, dtype, routes)

    # Inductor calls cuBLAS sooner than our op does, but need not keep the layout of block scales.
    is_simple = routes is None and not has_blocks(a.block + numerics.weight_block)
    if is_simple and _suits_cublas(a, weights, dtype):
        return _by_cublas(a, weights, biases, numerics, dtype)

    codes, scales = [m.codes for m in (a, *weights)], [m.scales for m in (a, *weights)]
    index, offsets = (None, None) if routes is None else routes
    return _multiply_op(codes, scales, list(biases), numerics.recipe, dtype, index, offsets)
