"""Holds activations that wait: on the device while they fit, then on the host, then on disk."""

import itertools
import os
import shutil
import weakref
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from .. import internals, memory
from ..faults import Refusal

_SMALLEST = 1 << 12  # bytes that are worth moving

_numbers = itertools.count()


class Parking:
    def __init__(self, device: torch.device, folder: Path, room: int) -> None:
        self._device, self._folder = device, folder
        self._room = {
            "device": room,
            "host": memory.free_on_host() // 2 if device.type != "cpu" else 0,
        }

    def check_room(self, size: int) -> None:
        on_disk = size - sum(max(each, 0) for each in self._room.values())
        if on_disk > 0 and on_disk > (free := shutil.disk_usage(self._folder).free):
            raise Refusal(
                f"The activations need {memory.describe(on_disk)} on disk, and {self._folder} has "
                f"{memory.describe(free)}. Use fewer --samples, or set XDG_CACHE_HOME to "
                "another disk."
            )

    def _take(self, place: str, size: int) -> bool:
        fits = size <= self._room[place] or (place == "device" and size < _SMALLEST)
        self._room[place] -= size * fits
        return fits

    def _give_back(self, place: str, size: int) -> None:
        self._room[place] += size

    def _move_out(self, x: Tensor) -> Callable[[], Tensor]:
        if self._take("host", x.nbytes):
            copy = torch.empty_like(x, device="cpu", pin_memory=x.is_cuda).copy_(
                x, non_blocking=True
            )
            weakref.finalize(copy, self._give_back, "host", x.nbytes)
            return lambda: copy

        path = self._folder / f"activations-{os.getpid()}-{next(_numbers)}"
        try:
            torch.save(x.to("cpu", copy=True), path)
        except (OSError, RuntimeError):
            raise Refusal(
                f"Cannot write {path}. Make room, or set XDG_CACHE_HOME to another disk."
            ) from None

        def read() -> Tensor:
            return torch.load(path, weights_only=True)  # type: ignore[no-any-return]

        weakref.finalize(read, path.unlink, missing_ok=True)
        return read

    def keep(self, x: Tensor) -> Callable[[], Tensor]:
        """Gives what gives a copy of the tensor as it is now."""
        x, device = x.detach(), x.device
        if not self._take("device", x.nbytes):
            read = self._move_out(x)
            return lambda: read().to(device, non_blocking=True, copy=True)

        copy = x.clone()
        weakref.finalize(copy, self._give_back, "device", x.nbytes)
        return copy.clone

    def park(self, storages: Iterable[Any]) -> Callable[[], None]:
        """Empties those that find no room, and so their views. Gives what undoes that."""
        moved, taken = [], 0
        with internals.DisableTorchDispatch():
            for storage in storages:
                if self._take("device", size := storage.nbytes()):
                    taken += size
                elif storage.resizable():
                    moved.append((storage, size, self._move_out(_as_bytes(storage))))
                    storage.resize_(0)

        def restore() -> None:
            self._give_back("device", taken)
            with internals.DisableTorchDispatch():
                for storage, size, read in moved:
                    _as_bytes(storage.resize_(size)).copy_(read(), non_blocking=True)

        return restore


def _as_bytes(storage: Any) -> Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
