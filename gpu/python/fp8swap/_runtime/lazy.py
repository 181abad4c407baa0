"""Imports a submodule, and so PyTorch, at its first use.

An import statement inside a function would do, but takes microseconds at every call.
"""

import importlib
from collections.abc import Callable
from types import ModuleType


def lazy_submodules(package: str, *names: str) -> Callable[[str], ModuleType]:
    """The `__getattr__` of a package."""

    def load(name: str) -> ModuleType:
        if name not in names:
            raise AttributeError(f"module '{package}' has no attribute '{name}'")
        return importlib.import_module(f"{package}.{name}")

    return load
