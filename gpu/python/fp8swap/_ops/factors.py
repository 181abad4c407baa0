"""Factors made ready for a product, and the product itself under each accumulator."""

import functools
from ctypes import byref
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .._emu import native
from .._emu.launch import Piece, is_reachable, prepare_device
from .._emu.native import Operation
from .._runtime.constants import constant
from .._runtime.layer import Handle, Layer, recipe_of
from . import tensor_cores

# Python can be interrupted only between calls, so a long product on the CPU is made in slices.
_PRODUCTS_AT_ONCE = 1 << 32
_SLICE_MULTIPLE = 128


@dataclass(frozen=True)
class Factor:
    """A stack of matrices [batches, lines, depth], whose lines run along the summed dimension."""

    data: Tensor  # rounded values, or codes where there are scales
    scales: Tensor | None
    layer: Layer
    role: int

    def part(self, batches: slice, lines: slice = slice(None)) -> "Factor":
        """`lines` must start on the edge of a block."""
        scales = self.scales
        if scales is not None and self.layer.recipe.is_by_head(self.role):
            scales = scales[batches]
        elif scales is not None and scales.dim():
            side = self.layer.recipe.square_side(self.role)
            first, end, _ = lines.indices(self.data.size(1))
            scales = scales[batches, first // side : -(-end // side)]
        return replace(self, data=self.data[batches, lines], scales=scales)

    def repeated(self, batches: Tensor) -> "Factor":
        """Its batches at these indices."""
        keeps = self.scales is None or not self.scales.dim()
        scales = self.scales if keeps or self.scales is None else self.scales[batches]
        return replace(self, data=self.data[batches], scales=scales)


@constant
def rotates_widely(layer: Handle, role: int) -> bool:
    """With icp_math=match, rotated values are held in the tensor's own type, as in a kernel."""
    recipe = recipe_of(layer)
    return recipe.rotates[role] and recipe.get("icp_math", role) != "match"


def prepare(
    x: Tensor, layer: Layer, role: int, dtype: torch.dtype, piece: Piece | None = None
) -> Factor:
    """Rounded values come out as `dtype`, or as f32 where a rotation could outgrow that."""
    parsed = layer.recipe
    if dtype == torch.float16 and rotates_widely(layer, role):
        x, dtype = x.to(dtype).float(), torch.float32
    if not parsed.casts[role]:
        return Factor(x.to(dtype), None, layer, role)

    narrowed = dtype if x.dtype == torch.float32 else None
    if parsed.accumulator == "fp32" or not parsed.rounds[role]:
        rounded = layer.cast(x, role, Operation.OPERAND, -1, narrowed, piece)
        return Factor(rounded.to(dtype), None, layer, role)
    return Factor(*layer.encode(x, role, narrowed, piece), layer, role)


@functools.cache
def _widens(device: torch.device) -> bool:
    """From PyTorch 2.8 and sm_80 on, tensor cores give an f32 result for 16-bit factors."""
    is_offered = (
        device.type == "cuda" and not torch.version.hip and hasattr(torch.ops.aten.bmm, "dtype")
    )
    return is_offered and torch.cuda.get_device_capability(device) >= (8, 0)


def wide_product(a: Tensor, b: Tensor) -> Tensor:
    """`bmm` with an f32 result."""
    if a.dtype == b.dtype != torch.float32 and _widens(a.device):
        if a.dtype == torch.bfloat16 or not torch.backends.cuda.matmul.allow_fp16_accumulation:
            return torch.bmm(a, b, out_dtype=torch.float32)
    return torch.bmm(a.float(), b.float())


def _emulate(a: Factor, b: Factor) -> Tensor:
    assert a.scales is not None and b.scales is not None
    tensors = [x.contiguous() for x in (a.data, a.scales, b.data, b.scales)]
    if not is_reachable(a.data):
        tensors = [x.cpu() for x in tensors]

    batches, rows, depth = a.data.shape
    out = tensors[1].new_empty(batches, rows, b.data.size(1))
    factors = [
        native.Factor(factor.role, codes.data_ptr(), scales.data_ptr(), *codes.shape[:2])
        for factor, codes, scales in zip((a, b), tensors[::2], tensors[1::2], strict=True)
    ]
    product = native.Product(out.get_device(), batches, depth, *factors, out.data_ptr())
    stream = prepare_device(out.get_device())
    native.check(native.library().fp8emu_multiply(a.layer.recipe.handle, byref(product), stream))
    return out.to(a.data.device)


def _emulate_in_slices(a: Factor, b: Factor) -> Tensor:
    step = -(-_PRODUCTS_AT_ONCE // max(1, b.data.numel()) // _SLICE_MULTIPLE) * _SLICE_MULTIPLE
    if a.data.is_cuda or a.data.size(1) <= step:
        return _emulate(a, b)

    starts = range(0, a.data.size(1), step)
    return torch.cat([_emulate(a.part(slice(None), slice(i, i + step)), b) for i in starts], 1)


def multiply(a: Factor, b: Factor, dtype: torch.dtype) -> Tensor:
    """`a @ b.mT`. Autocast must be off."""
    if a.scales is None or b.scales is None:
        is_narrow = a.data.dtype == b.data.dtype == dtype != torch.float32
        return (torch.bmm if is_narrow else wide_product)(a.data, b.data.mT).to(dtype)

    if a.layer.recipe.uses_tensor_cores:
        sides = (a.data, a.scales, a.role), (b.data, b.scales, b.role)
        return tensor_cores.multiply(a.layer.recipe.text, *sides, dtype)
    return _emulate_in_slices(a, b).to(dtype)
