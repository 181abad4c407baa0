"""A multiply by a scalar that is put off, and becomes the scale of the product that it feeds."""

import operator
from typing import Any

import torch
from torch import Tensor

from ..._runtime.resolving import Source
from .. import calls
from .results import is_joining, is_plain_float
from .scaled_products import scaled_call


def _is_dense(x: Tensor) -> bool:
    return torch.empty_like(x, device="meta").stride() == x.stride()


class Scale:
    def __init__(self, recipe: Source, is_viewed: bool) -> None:
        self.recipe, self._is_viewed, self.factor = recipe, is_viewed, 1.0

    def hold(self, scalar: Any) -> Any:
        is_number = type(scalar) in (int, float) and scalar != 0
        return _Held(self, scalar) if is_number and is_joining() else scalar

    def put_off(self, x: Any, factor: float) -> bool:
        """A product would be dense, and a view of it might not be possible of `x` itself."""
        if not is_plain_float(x):
            return False
        if self._is_viewed and not x.is_contiguous() and not _is_dense(x):
            return False

        self.factor = factor
        return True

    def apply(self, x: Any, is_left: bool = False) -> Any:
        if is_plain_float(x):
            return _Scaled(x, self, is_left)
        return x if self.factor == 1.0 else x * self.factor

    def left(self, x: Any) -> Any:
        return self.apply(x, is_left=True)

    def multiply(self, callee: Any, source: Source, factor: float, args: Any, kwargs: Any) -> Any:
        """The worker counts here."""
        return scaled_call(callee, source, factor, args, kwargs)


class _Held:
    """Stands in for the scalar."""

    __array_ufunc__ = None  # so that NumPy, too, leaves the operation to us

    def __init__(self, scale: Scale, scalar: float) -> None:
        self._scale, self._scalar = scale, scalar

    def __mul__(self, x: Any) -> Any:
        return x if self._scale.put_off(x, self._scalar) else self._scalar * x

    def __rmul__(self, x: Any) -> Any:
        return x if self._scale.put_off(x, self._scalar) else x * self._scalar

    def __rtruediv__(self, x: Any) -> Any:
        return x if self._scale.put_off(x, 1 / self._scalar) else x / self._scalar

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        """Without this a tensor comes to the same, but only after a slow TypeError."""
        x, held = args
        return held.__rmul__(x) if "mul" in func.__name__ else held.__rtruediv__(x)


class _Scaled(calls.StandIn):
    """Stands in for a factor."""

    def __init__(self, tensor: Tensor, scale: Scale, is_left: bool) -> None:
        self.tensor, self.scale, self.is_left = tensor, scale, is_left

    def __matmul__(self, other: Any) -> Any:
        if isinstance(other, _Scaled):
            return self.emulate(operator.matmul, None, (self, other), {})
        scale = self.scale
        return scale.multiply(operator.matmul, scale.recipe, scale.factor, (self.tensor, other), {})

    def __rmatmul__(self, other: Any) -> Any:
        return self.emulate(operator.matmul, None, (other, self), {})

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        if isinstance(args[-1], _Scaled) and args[-1].is_left:
            # torch.compile exchanges the factors of `stand_in @ y`, and does not say so.
            return args[1].emulate(operator.matmul, None, (args[1], args[0]), {})

        is_operator = func in (Tensor.matmul, Tensor.__matmul__)
        first = args[0] if isinstance(args[0], _Scaled) else args[1]
        return first.emulate(operator.matmul if is_operator else func, None, args, kwargs or {})

    def emulate(self, callee: Any, recipe: Source | None, args: Any, kwargs: Any) -> Any:
        factor = 1.0
        for arg in args[:2]:
            factor *= arg.scale.factor if isinstance(arg, _Scaled) else 1.0
        source = self.scale.recipe if recipe is None else recipe
        return self.scale.multiply(callee, source, factor, calls.unwrap(args), kwargs)
