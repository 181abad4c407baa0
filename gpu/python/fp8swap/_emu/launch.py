"""Runs libfp8emu's casts on plain tensors. Nothing here knows of autograd or compilers."""

import functools
import math
import weakref
from ctypes import byref, c_int64, c_void_p
from typing import NamedTuple

import torch
from torch import Tensor

from . import native
from .formats import finfo
from .native import Operation, check, library
from .noise import next_draw
from .recipe import parse
from .statistics import Statistics

DTYPES = {torch.float32: 0, torch.bfloat16: 1, torch.float16: 2}

THREADED_SIZE = 1 << 16  # the library casts fewer values than this on one thread

_IS_NVIDIA = not torch.version.hip
_CODE_DTYPES = {8: torch.uint8, 16: torch.int16, 32: torch.int32}


class Kind(NamedTuple):
    """A cast, apart from its tensor."""

    recipe: str
    role: int
    operation: int
    axis: int = -1
    dtype: torch.dtype | None = None  # of the values, where it is not the input's
    packed_width: int | None = None  # the last dimension's size, where two codes share a byte


class Piece(NamedTuple):
    """Makes the cast of a piece of a tensor the same as that piece of the whole tensor's cast."""

    ticket: Tensor | None = None
    first_index: int = 0
    amax: Tensor | None = None  # under block=head, its values serve the matrices in turn
    heads: int = 0  # of a stack that holds [batch, heads] in one dimension
    follows_another: bool = False  # an earlier piece has begun this step of delayed scaling


class PreparedCast:
    def __init__(
        self, kind: Kind, dtype: torch.dtype, device: int, *arrays: tuple[int, ...]
    ) -> None:
        """`arrays` are the shape, the input's strides and the output's."""
        recipe, rank = parse(kind.recipe), len(arrays[0])
        if not -max(rank, 1) <= kind.axis < max(rank, 1):
            raise IndexError(f"A tensor of {rank} dimensions has no axis {kind.axis}.")

        layout = native.TensorLayout(
            DTYPES[kind.dtype or dtype],
            device,
            rank,
            kind.axis % max(rank, 1),
            *[(c_int64 * rank)(*numbers) for numbers in arrays],
            dtype == torch.float32,
            kind.packed_width is not None,
        )

        self.handle = handle = c_void_p()
        status = library().fp8emu_cast_new(
            byref(handle), recipe.handle, kind.role, kind.operation, byref(layout)
        )
        check(status, ValueError)
        weakref.finalize(self, library().fp8emu_cast_free, handle).atexit = False

        rounds = recipe.rounds[kind.role] and kind.operation < Operation.DECODE
        is_noisy = rounds and recipe.get("round", kind.role) == "stochastic"
        has_blocks = recipe.get("block", kind.role) not in ("tensor", "none")
        self.seed = recipe.seed if is_noisy else None
        self.is_by_head = recipe.is_by_head(kind.role)
        self.device, self.run = device, library().fp8emu_cast_run

        # In elements of the output, as which it is quickest to allocate.
        size = 1 if kind.operation == Operation.ENCODE else (kind.dtype or dtype).itemsize
        self.scratch: int = library().fp8emu_cast_scratch(handle) // size
        self.scales = [library().fp8emu_cast_scales(handle, i) for i in range(rank * has_blocks)]


_prepare = functools.lru_cache(maxsize=4096)(PreparedCast)


def prepare_for(x: Tensor, kind: Kind) -> PreparedCast:
    """The cast of `x` into `empty_like(x)`."""
    strides = torch.empty_like(x, device="meta").stride()
    return _prepare(kind, x.dtype, x.get_device(), x.shape, x.stride(), strides)


def is_reachable(x: Tensor) -> bool:
    """Whether libfp8emu can work on this tensor's memory. Any other goes through the CPU."""
    return (x.is_cuda and _IS_NVIDIA) or x.is_cpu


def prepare_device(device: int) -> int:
    """Gives the stream to queue work on."""
    if device != native.CPU:
        return torch._C._cuda_getCurrentRawStream(device)
    library().fp8emu_set_threads(torch.get_num_threads())
    return 0


def _is_capturing(x: Tensor) -> bool:
    return x.is_cuda and torch.cuda.is_current_stream_capturing()


def new_ticket(recipe: str, x: Tensor) -> Tensor:
    """One draw of noise, which any number of casts can repeat.

    A CUDA graph replays without Python, so there PyTorch's generator draws instead.
    """
    ticket = x.new_empty(1, dtype=torch.int64)
    return ticket.random_() if _is_capturing(x) else ticket.fill_(next_draw(parse(recipe).seed))


def _address(x: Tensor | None) -> int | None:
    return None if x is None else x.data_ptr()


def _run(
    prepared: PreparedCast,
    kind: Kind,
    x: Tensor,
    out: Tensor,
    statistics: Statistics | None,
    piece: Piece | None,
    scales: Tensor | None,
) -> None:
    extras, counts = None, statistics and statistics.address(x.device)

    if piece or scales is not None or prepared.seed is not None:
        ticket, first_index, amax, *_ = piece or Piece()
        if amax is not None and prepared.is_by_head:
            amax = amax.flatten().repeat(-(-math.prod(prepared.scales) // amax.numel()))

        draw = kind.role
        if prepared.seed is not None and ticket is None:
            draw += next_draw(prepared.seed)
            ticket = new_ticket(kind.recipe, x) if _is_capturing(x) else None

        # Each of these tensors is held until the work is queued.
        scales, amax, ticket = (t if t is None else t.to(x.device) for t in (scales, amax, ticket))
        addresses = _address(scales), counts, _address(amax), _address(ticket)
        extras = byref(native.Extras(*addresses, draw, first_index))
    elif counts:
        extras = byref(native.Extras(None, counts))

    # PyTorch's allocator orders reuse by stream, so the scratch may be dropped at once.
    scratch = out.new_empty(prepared.scratch) if prepared.scratch else out
    stream = prepare_device(prepared.device)
    if prepared.run(
        prepared.handle, x.data_ptr(), out.data_ptr(), scratch.data_ptr(), stream, extras
    ):
        check(-1)


def _readable(x: Tensor) -> Tensor:
    return x.resolve_neg().contiguous() if x.is_neg() or x.dim() > native.MAX_RANK else x


def cast_values(
    x: Tensor, kind: Kind, statistics: Statistics | None = None, piece: Piece | None = None
) -> Tensor:
    """Any operation from values to values."""
    if not is_reachable(x):
        return cast_values(x.cpu(), kind, statistics, piece).to(x.device)

    x = _readable(x)
    out = torch.empty_like(x) if kind.dtype is None else torch.empty_like(x, dtype=kind.dtype)
    prepared = _prepare(kind, x.dtype, x.get_device(), x.shape, x.stride(), out.stride())
    _run(prepared, kind, x, out, statistics, piece, None)
    return out


def code_dtype(recipe: str, role: int) -> torch.dtype:
    bits = finfo(parse(recipe).get("format", role)).bits
    return next(dtype for width, dtype in _CODE_DTYPES.items() if bits <= width)


def encode(
    x: Tensor, kind: Kind, statistics: Statistics | None = None, piece: Piece | None = None
) -> tuple[Tensor, Tensor]:
    """Dense codes, and f32 scales."""
    if not is_reachable(x):
        codes, scales = encode(x.cpu(), kind, statistics, piece)
        return codes.to(x.device), scales.to(x.device)

    x = _readable(x)
    shape = x.shape if kind.packed_width is None else (*x.shape[:-1], (kind.packed_width + 1) // 2)
    codes = x.new_empty(shape, dtype=code_dtype(kind.recipe, kind.role))
    prepared = _prepare(kind, x.dtype, x.get_device(), x.shape, x.stride(), codes.stride())
    scales = (x.new_empty if x.numel() else x.new_ones)(prepared.scales, dtype=torch.float32)
    _run(prepared, kind, x, codes, statistics, piece, scales)
    return codes, scales


def decode(codes: Tensor, scales: Tensor, kind: Kind) -> Tensor:
    if not is_reachable(codes):
        return decode(codes.cpu(), scales.cpu(), kind).to(codes.device)

    codes = _readable(codes)
    shape = codes.shape if kind.packed_width is None else (*codes.shape[:-1], kind.packed_width)
    out = codes.new_empty(shape, dtype=kind.dtype)
    prepared = _prepare(kind, out.dtype, out.get_device(), out.shape, codes.stride(), out.stride())
    if scales.numel() != torch.Size(prepared.scales).numel():
        raise ValueError(
            f"Codes of shape {list(shape)} have scales of shape {prepared.scales} under "
            f"'{kind.recipe}', not {list(scales.shape)}. Pass the recipe that encoded them."
        )

    _run(prepared, kind, codes, out, None, None, scales.float().contiguous())
    return out
