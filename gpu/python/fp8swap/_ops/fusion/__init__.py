"""Fusions. `ops` has the spellings that patches use, and imports no PyTorch."""

from ..._runtime.lazy import lazy_submodules

__getattr__ = lazy_submodules(__name__, "adds", "products", "scale")
