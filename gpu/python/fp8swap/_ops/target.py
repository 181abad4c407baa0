"""The stand-in that `fp8swap.target` puts between an object and one use of it."""

import operator
from collections.abc import Callable
from typing import Any

from .. import _ops


class Target:
    """Reads from its owner into a slot, and writes back to its owner.

    `call(callee, recipe, *args)` does the operation that the slot is then used for.
    """

    # torch.compile reads this before it is set, which must not reach __getattr__.
    _fp8swap_parts: tuple[Any, ...] = ()

    def __init__(self, owner: Any, call: Callable[..., Any], recipe: Any) -> None:
        object.__setattr__(self, "_fp8swap_parts", (owner, call, recipe))

    def __getitem__(self, key: Any) -> "_Slot":
        return _Slot(self._fp8swap_parts[0][key], "", *self._fp8swap_parts)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._fp8swap_parts[0][key] = value

    def __getattr__(self, name: str) -> "_Slot":
        return _Slot(getattr(self._fp8swap_parts[0], name), name, *self._fp8swap_parts)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._fp8swap_parts[0], name, value)


# Code does append to docstrings. Target has one itself, so __getattr__ would never be asked.
Target.__doc__ = property(lambda self: self.__getattr__("__doc__"))  # type: ignore[assignment]


class _Slot:
    """An item or attribute, about to be updated or called."""

    def __init__(
        self, value: Any, name: str, owner: Any, call: Callable[..., Any], recipe: Any
    ) -> None:
        self.value = value
        self.name = name
        self.owner = owner
        self.call = call
        self.recipe = recipe

    def __iadd__(self, other: Any) -> Any:
        return self.call(operator.iadd, self.recipe, self.value, other)

    def __imatmul__(self, other: Any) -> Any:
        return self.call(operator.imatmul, self.recipe, self.value, other)

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        """torch.compile sends `slot += tensor` here rather than to `__iadd__`."""
        slot, other = args if isinstance(args[0], _Slot) else args[::-1]
        return slot.__imatmul__(other) if "matmul" in func.__name__ else slot.__iadd__(other)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        method = _ops.calls.tensor_method(self.owner, self.name)
        if method is None:
            return self.call(self.value, self.recipe, *args, **kwargs)
        return self.call(method, self.recipe, self.owner, *args, **kwargs)
