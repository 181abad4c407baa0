"""Reads a model's weights from its files a block at a time, the next while this one computes."""

import contextlib
import ctypes
import os
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor, nn

from .. import internals, memory
from ..digests import Digest
from ..faults import Outdated, Refusal
from ..paged import PAGE
from .locating import Piece, Stored, Unstreamable, locate

_M_MMAP_THRESHOLD = -3
_BYTES_AT_ONCE = 1 << 24
_MOST_READERS = 8


class _Buffers(threading.local):
    staging = torch.empty(0, dtype=torch.uint8)
    stream: Any = None


class _Reader:
    """On a GPU, each thread has pinned memory and a stream of its own."""

    def __init__(self, device: torch.device, stored: dict[str, Stored]) -> None:
        self._device, self._own = device, _Buffers()
        self._threads = ThreadPoolExecutor(min(_MOST_READERS, len(os.sched_getaffinity(0))))
        self._stamps = {path: path.stat().st_mtime_ns for path in {x.path for x in stored.values()}}

    def _read_bytes(self, piece: Piece, start: int, size: int) -> Tensor:
        if len(self._own.staging) < size:
            is_pinned = self._device.type == "cuda"
            self._own.staging = torch.empty(
                max(size, _BYTES_AT_ONCE * is_pinned), dtype=torch.uint8, pin_memory=is_pinned
            )

        try:
            with piece.path.open("rb") as file:
                file.seek(start)
                count = file.readinto(
                    (ctypes.c_char * size).from_address(self._own.staging.data_ptr())
                )
                stamp = os.fstat(file.fileno()).st_mtime_ns
        except OSError as error:
            raise Refusal(
                f"Cannot read {piece.path}: {error.strerror}. It is needed in every pass."
            ) from None
        if count != size or stamp != self._stamps[piece.path]:
            raise Outdated(f"{piece.path} has changed since the model was opened. Run again.")
        return self._own.staging[:size]

    def _fill(self, rows: Tensor, piece: Piece, start: int, is_free: Any) -> None:
        raw = self._read_bytes(piece, start, rows.numel() * piece.dtype.itemsize)
        raw = raw.view(piece.dtype).view(rows.shape)
        if is_free is None:
            rows.copy_(raw)
            return

        self._own.stream = self._own.stream or torch.cuda.Stream(self._device)
        with torch.cuda.stream(self._own.stream):
            is_free.wait()
            is_direct = rows.is_contiguous() and rows.dtype == raw.dtype
            rows.copy_(
                raw if is_direct else raw.to(self._device, non_blocking=True), non_blocking=True
            )
        self._own.stream.synchronize()

    def begin(self, like: Tensor, pieces: list[Piece]) -> tuple[Tensor, list[Future[None]]]:
        """Work that is queued on the GPU may still read the memory that is allocated here."""
        x = torch.empty(like.shape, dtype=like.dtype, device=self._device)
        is_free = torch.cuda.current_stream(x.device).record_event() if x.is_cuda else None
        jobs = []
        for piece in pieces:
            view = x.as_strided(piece.view.shape, piece.view.stride(), piece.view.storage_offset())
            row = view[0].numel() * piece.dtype.itemsize
            step = max(1, _BYTES_AT_ONCE // row)
            for first in range(0, len(view), step):
                rows, start = view[first : first + step], piece.start + first * row
                jobs.append(self._threads.submit(self._fill, rows, piece, start, is_free))
        return x, jobs


class _Page:
    def __init__(self, weight: nn.Parameter, pieces: list[Piece], reader: _Reader) -> None:
        self._weight, self._pieces, self._reader = weight, pieces, reader
        self._absent = weight.data
        self._coming: tuple[Tensor, list[Future[None]]] | None = None
        self._digest: Digest | None = None

    def prefetch(self) -> None:
        self._coming = self._coming or self._reader.begin(self._absent, self._pieces)

    def read(self) -> Tensor:
        with internals.DisableTorchDispatch():
            self.prefetch()
            assert self._coming is not None
            (x, jobs), self._coming = self._coming, None
        for job in jobs:
            job.result()

        if self._digest is None:
            self._digest = Digest()
            self._digest.add([x])
        return x

    def digest(self) -> int:
        if self._digest is None:
            self.read()
        assert self._digest is not None
        return self._digest.value()

    def load(self) -> None:
        self._weight.data = self.read()

    def drop(self) -> None:
        self._weight.data, self._coming = self._absent, None


@contextlib.contextmanager
def leaving_matrices_out() -> Iterator[None]:
    """transformers loads a model as usual, but its matrices stay on the meta device."""
    try:
        owner, name = internals.tensor_loader()
    except Refusal:
        raise Unstreamable("that does not work with this version of transformers") from None
    load = getattr(owner, name)

    def load_small(stored: Any, device: Any = None, dtype: Any = None) -> Any:
        shape = stored.get_shape()
        if len(shape) < 2 or not all(shape) or "F" not in stored.get_dtype():
            return load(stored, device, dtype)
        return torch.empty(shape, dtype=dtype or stored[:1].dtype, device="meta")

    setattr(owner, name, load_small)
    try:
        yield
    finally:
        setattr(owner, name, load)


def _return_freed_memory() -> None:
    """glibc would keep freed weights in its heap, where small allocations can pin them all."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 1 << 20)


class Pager:
    """What is in no block, or in several, is read at once and stays."""

    def __init__(
        self, model: Any, blocks: list[nn.Module], stored: dict[str, Stored], device: torch.device
    ) -> None:
        if device.type == "cpu":
            _return_freed_memory()
        held = (
            *model.named_parameters(remove_duplicate=False),
            *model.named_buffers(remove_duplicate=False),
        )
        absent = {name: x for name, x in held if x.is_meta}
        located, reader = locate(model, absent, stored), _Reader(device, stored)
        free = memory.free(device)
        holders = Counter(id(x) for x in absent.values())
        in_block = {id(x): block for block in blocks for x in block.parameters()}

        self._pages: dict[nn.Module, list[_Page]] = defaultdict(list)
        self._ahead: nn.Module | None = None
        made: dict[int, Tensor] = {}
        sizes = Counter[nn.Module]()
        for name in sorted(absent, key=lambda name: name not in located):
            x, block = absent[name], in_block.get(id(absent[name]))
            if id(x) not in made and name not in located:
                raise Unstreamable(f"{name} is not among the tensors of its files")
            if id(x) not in made:
                nothing = torch.full((), torch.nan, dtype=x.dtype, device=device).expand(x.shape)
                made[id(x)] = weight = nn.Parameter(nothing, x.requires_grad)
                page = _Page(weight, located[name], reader)
                if block is not None and holders[id(x)] == 1:
                    setattr(weight, PAGE, page)
                    self._pages[block].append(page)
                    sizes[block] += x.numel() * x.itemsize
                else:
                    page.load()

            path, _, own = name.rpartition(".")
            setattr(
                model.get_submodule(path),
                own,
                made[id(x)] if isinstance(x, nn.Parameter) else made[id(x)].data,
            )

        self._budget(
            sum(x.numel() * x.itemsize for x in model.parameters()) - sizes.total(),
            max(sizes.values(), default=0),
            free,
        )

    def _budget(self, staying: int, block: int, free: int) -> None:
        if staying + block > free:
            size = memory.describe(staying + block)
            raise Unstreamable(f"one block and the weights outside the blocks take {size}")

        self._prefetches = staying + 3 * block <= free  # the third is for rounded weights
        self.most_bytes = block * (1 + self._prefetches)
        memory.count_weights(staying + self.most_bytes)

    def load(self, block: nn.Module, following: nn.Module | None) -> None:
        with internals.DisableTorchDispatch():
            if self._ahead is not block and self._ahead is not None:
                self.drop(self._ahead)
            self._ahead = following if self._prefetches else None
            for each in (block, self._ahead):
                for page in self._pages.get(each, []):  # type: ignore[arg-type]
                    page.prefetch()
            for page in self._pages[block]:
                page.load()

    def drop(self, block: nn.Module) -> None:
        with internals.DisableTorchDispatch():
            for page in self._pages[block]:
                page.drop()
