"""Rounded weights that a layer keeps between calls.

A write through `.data` leaves no trace on a tensor. So only a cache that has watched a weight stay
the same may allow it to be kept, which the worker does and patched code does not.
"""

import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor, is_inference_mode_enabled
from torch.nn import Parameter

from .._emu.statistics import Statistics


def parameter_behind(x: Tensor) -> Tensor | None:
    """The parameter that `x` is, or is a view of."""
    base = x if x._base is None else x._base
    return base if isinstance(base, Parameter) else None


class WeightCache(Protocol):
    def is_steady(self, weight: Tensor) -> bool: ...

    def has_room_for(self, x: Tensor) -> bool: ...

    def count(self, kept: Tensor) -> None: ...


@dataclass(slots=True)
class _Entry:
    weight: weakref.ref[Tensor]
    version: int
    address: int
    rounded: Tensor
    statistics: Statistics


class KeptWeights:
    def __init__(self, cache: WeightCache) -> None:
        self._cache = cache
        self._entries: dict[Hashable, _Entry] = {}
        self._last: _Entry | None = None

    def clear(self) -> None:
        self._entries, self._last = {}, None

    def may_hold(self, x: Tensor) -> bool:
        weight = x if type(x) is Parameter else parameter_behind(x)
        return weight is not None and self._cache.is_steady(weight)

    def rounded(
        self,
        x: Tensor,
        kind: Hashable,
        counter: Statistics | None,
        compute: Callable[[Statistics | None], Tensor],
    ) -> Tensor:
        """`compute` rounds `x`, and counts into what it is given. A kept cast is counted again."""
        weight = x if x._base is None else x._base
        key = kind, x.data_ptr(), x.shape, x.stride(), is_inference_mode_enabled()
        entry = self._entries.get(key)

        if entry is None or entry.weight() is not weight or entry.version != weight._version:
            self._entries.pop(key, None)
            self._last = entry = None
            if not self._cache.has_room_for(x):
                return compute(counter)

            statistics = Statistics()
            identity = weakref.ref(weight), weight._version, x.data_ptr()
            entry = _Entry(*identity, compute(statistics), statistics)
            self._entries[key] = entry
            self._cache.count(entry.rounded)

        self._last = entry
        if counter is not None:
            counter.include(entry.statistics)
        return entry.rounded

    def again(self, weight: Tensor, counter: Statistics | None) -> Tensor | None:
        """What `rounded` gave last, if it was for this whole parameter and still holds."""
        entry = self._last
        if entry is None or entry.weight() is not weight or entry.version != weight._version:
            return None
        if entry.address != weight.data_ptr() or not self._cache.is_steady(weight):
            return None

        if counter is not None:
            counter.include(entry.statistics)
        return entry.rounded
