"""The spellings that patches use. Each falls back on the operation that it replaced."""

import functools
import operator
from collections.abc import Callable
from typing import Any

from . import _ops
from ._ops.target import Target
from ._runtime.rules import Rules
from ._runtime.switch import DEFAULT_RECIPE, is_idle

Recipe = str | Rules


def call(callee: Callable[..., Any], recipe: Recipe, /, *args: Any, **kwargs: Any) -> Any:
    if is_idle():
        return callee(*args, **kwargs)
    return _ops.calls.emulate(callee, recipe, *args, **kwargs)


def matmul(a: Any, b: Any, recipe: Recipe = DEFAULT_RECIPE) -> Any:
    """`a @ b`, with both factors rounded."""
    return call(operator.matmul, recipe, a, b)


def add(a: Any, b: Any, recipe: Recipe = DEFAULT_RECIPE) -> Any:
    """`a + b`, with both addends rounded."""
    return call(operator.add, recipe, a, b)


def iadd(a: Any, b: Any, recipe: Recipe = DEFAULT_RECIPE) -> Any:
    """`a += b`, written `a = iadd(a, b)`. It works in place wherever `+=` does."""
    return call(operator.iadd, recipe, a, b)


def imatmul(a: Any, b: Any, recipe: Recipe = DEFAULT_RECIPE) -> Any:
    """`a @= b`, written `a = imatmul(a, b)`."""
    return call(operator.imatmul, recipe, a, b)


def swap(callee: Any, recipe: Recipe = DEFAULT_RECIPE) -> Any:
    """The emulating version of a function, a layer class or a tensor's method.

    Anything that has none is returned as it is.
    """
    if is_idle():
        return callee

    if isinstance(callee, (type, functools.partial)):
        from ._layers import swap_class

        return swap_class(callee, recipe)

    return _ops.calls.route(callee, _ops.calls.emulate, recipe)


def target(owner: Any, recipe: Recipe = DEFAULT_RECIPE) -> Any:
    """For `target(x).matmul(y)`, `target(x)[i] += y` and `target(self).total += y`.

    Python still runs the expression, so each part is evaluated once and in the usual order.
    Unlike `swap(x.matmul)`, this is something that torch.compile can trace.
    """
    return owner if is_idle() else Target(owner, call, recipe)
