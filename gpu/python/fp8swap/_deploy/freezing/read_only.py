"""The decoded values of a frozen weight. They are a copy, so a write to them is refused."""

from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

IN_PLACE_OPERATORS = ["__setitem__", "__iadd__", "__isub__", "__imul__", "__itruediv__", "__ipow__"]
_HARMLESS = "requires_grad_", "share_memory_", "detach_"


def refuse_write(*_: Any) -> NoReturn:
    raise RuntimeError(
        "A frozen weight holds FP8 codes, and cannot be changed. Change the model first, such as "
        "by merging a LoRA adapter, and then call fp8swap.freeze()."
    )


def _targets(function: Any, args: Any, kwargs: dict[str, Any]) -> list[Any]:
    """The arguments that a call writes to."""
    name = getattr(function, "__name__", "").partition(".")[0]
    is_in_place = name.endswith("_") and not name.endswith("__") and name not in _HARMLESS
    writes_first = is_in_place or name in (*IN_PLACE_OPERATORS, "__set__") or kwargs.get("inplace")
    first = [*args, *kwargs.values()][:1] if writes_first else []
    return tree_leaves([first, kwargs.get("out")])


class ReadOnly(Tensor):
    """Its views are read-only too. Any other result is a plain tensor."""

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if any(isinstance(x, ReadOnly) for x in _targets(func, args, kwargs)):
            refuse_write()

        with torch._C.DisableTorchFunctionSubclass():
            own = [x for x in tree_leaves([args, kwargs]) if isinstance(x, ReadOnly)]

            def guard(result: Any) -> Any:
                is_view = type(result) is Tensor and any(
                    torch._C._is_alias_of(result, x)  # type: ignore[attr-defined]
                    for x in own
                )
                return result.as_subclass(ReadOnly) if is_view else result

            result = func(*args, **kwargs)
            if type(result) in (tuple, list):
                return type(result)(map(guard, result))
            return guard(result)


def read_only(values: Tensor) -> Tensor:
    return values if torch.compiler.is_compiling() else values.as_subclass(ReadOnly)
