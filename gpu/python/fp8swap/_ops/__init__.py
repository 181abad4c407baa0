"""The operations that patched code calls."""

from .._runtime.lazy import lazy_submodules

__getattr__ = lazy_submodules(__name__, "calls", "cast")
