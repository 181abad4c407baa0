"""What instrumented code calls: fp8swap's own ops, with a site's number in place of the recipe."""

import functools
import operator
from typing import Any

from ..._ops import calls
from ..._ops.target import Target
from ..evaluation.current import evaluation
from . import layers
from .fusions import fuse_adds, fuse_layers, fuse_linears, fuse_matmuls, fuse_scale  # noqa: F401


def _call(callee: Any, number: int, /, *args: Any, **kwargs: Any) -> Any:
    site = evaluation.site(number)
    if site is None:
        return callee(*args, **kwargs)
    return calls.emulate(callee, site, *args, **kwargs)


def matmul(a: Any, b: Any, recipe: int) -> Any:
    return _call(operator.matmul, recipe, a, b)


def add(a: Any, b: Any, recipe: int) -> Any:
    return _call(operator.add, recipe, a, b)


def iadd(a: Any, b: Any, recipe: int) -> Any:
    return _call(operator.iadd, recipe, a, b)


def imatmul(a: Any, b: Any, recipe: int) -> Any:
    return _call(operator.imatmul, recipe, a, b)


def target(owner: Any, recipe: int) -> Any:
    return Target(owner, _call, recipe)


def swap(callee: Any, recipe: int) -> Any:
    if isinstance(callee, (type, functools.partial)):
        return layers.swap_class(callee, recipe)
    return calls.route(callee, _call, recipe)
