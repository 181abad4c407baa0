"""What casts have counted. The counts stay on the device until they are read."""

from __future__ import annotations

import ctypes
import functools
import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .native import FIRST_BIN_EXPONENT, Counts

if TYPE_CHECKING:
    import torch

_SUMS = ("count", "clipped", "flushed", "masked", "nonfinite", "squared_values", "squared_error")


@dataclass
class Summary:
    """gpu/emu/statistics.h defines each count."""

    count: int = 0
    clipped: int = 0
    flushed: int = 0
    masked: int = 0
    nonfinite: int = 0
    squared_values: float = 0.0
    squared_error: float = 0.0
    amax: float = 0.0
    exponents: dict[int, int] = field(default_factory=dict)

    @property
    def sqnr(self) -> float:
        """The ratio of signal to quantisation noise, in dB."""
        if self.squared_error == 0.0:
            return math.inf
        ratio = self.squared_values / self.squared_error
        return 10 * math.log10(ratio) if ratio else -math.inf

    def add(self, counts: Counts | Summary, times: int = 1) -> None:
        for name in _SUMS:
            setattr(self, name, getattr(self, name) + times * getattr(counts, name))
        self.amax = max(self.amax, counts.amax)

        bins = counts.exponents
        for exponent, count in (
            bins.items() if isinstance(bins, dict) else enumerate(bins[:], FIRST_BIN_EXPONENT)
        ):
            if count:
                self.exponents[exponent] = self.exponents.get(exponent, 0) + times * count


class Pool:
    """Room for many counts, which one copy reads and one fill resets."""

    def __init__(self, rows_at_once: int) -> None:
        self._rows_at_once = rows_at_once
        self._free: dict[torch.device, list[tuple[int, int]]] = {}
        self.blocks: list[torch.Tensor] = []

    def take(self, device: torch.device) -> tuple[int, int]:
        """A block's number, and a row of it."""
        import torch

        if not self._free.get(device):
            shape = self._rows_at_once, ctypes.sizeof(Counts)
            with torch.inference_mode(False):  # or it could not be reset outside that mode
                self.blocks.append(torch.zeros(shape, dtype=torch.uint8, device=device))
            self._free[device] = [(len(self.blocks) - 1, row) for row in range(shape[0])]
        return self._free[device].pop()

    def fetch(self) -> list[torch.Tensor]:
        """Waits for the GPU."""
        return [block.cpu() for block in self.blocks]


class Statistics:
    """Give one to `quantize` or `encode`, as often as you like, and then `read()` the totals."""

    def __init__(self, pool: Pool | None = None) -> None:
        self._pool = pool or Pool(1)
        self._places: dict[torch.device, tuple[int, int]] = {}
        self.included: dict[Statistics, int] = {}  # casts that were kept, and how often each served

    def _place(self, device: torch.device) -> tuple[torch.Tensor, int]:
        if device not in self._places:
            self._places[device] = self._pool.take(device)
        block, row = self._places[device]
        return self._pool.blocks[block], row

    def address(self, device: torch.device) -> int:
        block, row = self._place(device)
        return block.data_ptr() + row * ctypes.sizeof(Counts)

    def amax(self, device: torch.device) -> torch.Tensor:
        """The amax so far, left on the device."""
        import torch

        block, row = self._place(device)
        return block[row, Counts.amax.offset :][:4].view(torch.float32)

    def tallies(self, device: torch.device) -> torch.Tensor:
        """How many values it has seen, clipped and flushed so far, left on the device."""
        import torch

        block, row = self._place(device)
        return block[row, : Counts.masked.offset].view(torch.int64)

    @classmethod
    def holding(cls, summary: Summary) -> Statistics:
        """Finished counts, for others to `include`."""
        finished = cls()
        finished._final = summary
        return finished

    def include(self, finished: Statistics) -> None:
        self.included[finished] = self.included.get(finished, 0) + 1

    @functools.cached_property
    def _final(self) -> Summary:
        return self.read()

    def read(self, fetched: list[torch.Tensor] | None = None) -> Summary:
        """Waits for the GPU, unless it is given what the pool has `fetched`."""
        summary = Summary()
        blocks = self._pool.fetch() if fetched is None else fetched
        for block, row in self._places.values():
            summary.add(Counts.from_address(blocks[block].data_ptr() + row * ctypes.sizeof(Counts)))
        for finished, times in self.included.items():
            summary.add(finished._final, times)
        return summary
