"""In a command's Python: gives a run its seed, also where the script sets one of its own."""

import functools
import numbers
from types import ModuleType
from typing import Any

_APART = 1_000_003  # scripts add ranks and epochs to their seeds
_SEEDING = {
    "random": ["seed"],
    "numpy.random": ["seed", "default_rng"],
    "torch": ["manual_seed"],
    "torch.random": ["manual_seed"],
    "torch.cuda": ["manual_seed", "manual_seed_all"],
}


def _shift(module: ModuleType, name: str, offset: int) -> None:
    function = getattr(module, name)

    def moved(seed: Any) -> Any:
        return (int(seed) + offset) % (1 << 32) if isinstance(seed, numbers.Integral) else seed

    @functools.wraps(function)
    def shifted(*args: Any, **kwargs: Any) -> Any:
        return function(
            *map(moved, args[:1]), *args[1:], **{k: moved(v) for k, v in kwargs.items()}
        )

    setattr(module, name, shifted)


def seed_module(module: ModuleType, number: int, process: int) -> None:
    """As it is imported. Seed number 0 is the script's own.

    A script that sets none is given one, so that its runs can be paired. Its processes must then
    differ, or all ranks would draw the same data.
    """
    for name in _SEEDING.get(module.__name__, ()) if number else ():
        _shift(module, name, number * _APART)
    if module.__name__ in ("random", "numpy.random", "torch"):
        getattr(module, _SEEDING[module.__name__][0])(process)
