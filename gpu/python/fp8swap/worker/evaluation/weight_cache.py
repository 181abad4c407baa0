"""Decides which rounded weights may be kept from one call, and one evaluation, to the next."""

import weakref
from dataclasses import dataclass

import torch
from torch import Tensor

from .. import internals, memory
from ..paged import page_of

_MOST_CPU_BYTES = 2 << 30  # a job's own limit on memory may be far below what is free


def _fingerprint(weight: Tensor) -> Tensor:
    """The sums of its rows and columns, as bits."""
    rows = weight.detach().reshape(len(weight), -1)
    sums = [rows.sum(dimension, dtype=torch.float32) for dimension in (0, 1)]
    return torch.cat(sums).view(torch.int32)


@dataclass
class _Record:
    weight: weakref.ref[Tensor]
    fingerprint: Tensor
    has_changed: Tensor  # left on the device until the evaluation ends
    is_steady: bool | None = None  # None while it is being watched

    def compare(self, weight: Tensor) -> None:
        now = _fingerprint(weight).to(self.fingerprint.device)
        is_same_size = now.shape == self.fingerprint.shape
        self.has_changed = self.has_changed | (not is_same_size or (now != self.fingerprint).any())


class WeightCache:
    """A weight is steady once it has been the same at each use in one evaluation, and after it."""

    def __init__(self) -> None:
        self.is_on = True
        self._records: dict[int, _Record] = {}
        self._cpu_bytes = 0
        self._working_bytes: dict[torch.device, int] = {}  # what evaluations need besides

    def is_steady(self, weight: Tensor) -> bool:
        if page_of(weight):
            return self.is_on  # its rounded values go with its block

        record = self._records.get(id(weight))
        if record is not None and record.is_steady is not None:
            return record.is_steady and self.is_on

        is_capturing = weight.is_cuda and torch.cuda.is_current_stream_capturing()
        if not self.is_on or weight.dim() < 2 or weight.is_inference() or is_capturing:
            return False

        if record is None:
            key, fingerprint = id(weight), _fingerprint(weight)
            watched = weakref.ref(weight, lambda _: self._records.pop(key, None))
            unchanged = fingerprint.new_zeros((), dtype=torch.bool)
            self._records[key] = _Record(watched, fingerprint, unchanged)
        else:
            record.compare(weight)
        return False

    def watch_again(self) -> None:
        """Before other code than `evaluate()` runs."""
        for record in list(self._records.values()):
            record.is_steady = None if record.is_steady else record.is_steady

    def conclude(self) -> None:
        """After each evaluation."""
        for record in list(self._records.values()):
            if record.is_steady is not None or (weight := record.weight()) is None:
                continue

            has_memory = not weight.is_meta and weight.untyped_storage().nbytes() > 0
            if has_memory:
                record.compare(weight)
            record.is_steady = has_memory and not bool(record.has_changed)
            if weight.is_cuda and weight.device not in self._working_bytes:
                peak = torch.cuda.max_memory_allocated(weight.device)
                self._working_bytes[weight.device] = peak - torch.cuda.memory_allocated(
                    weight.device
                )

    def has_room_for(self, x: Tensor) -> bool:
        if not x.is_cuda:
            return x.is_cpu and self._cpu_bytes + x.nbytes < min(
                _MOST_CPU_BYTES, memory.free(x.device) / 2
            )
        if torch.cuda.is_current_stream_capturing():
            return False

        working = 0 if page_of(internals.base_of(x)) else self._working_bytes.get(x.device, 0)
        return memory.free(x.device) - x.nbytes > memory.total(x.device) / 10 + 2 * working

    def count(self, kept: Tensor) -> None:
        if kept.is_cpu:
            self._add_bytes(kept.nbytes)
            weakref.finalize(kept, self._add_bytes, -kept.nbytes).atexit = False

    def _add_bytes(self, count: int) -> None:
        self._cpu_bytes += count
