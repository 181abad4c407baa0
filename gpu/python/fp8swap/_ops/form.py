"""What each kind of operation that can be emulated provides, and how it reads its arguments."""

from typing import Any

from torch import Tensor

from .._emu.native import Role
from .._runtime.layer import Handle
from .cast import is_floating

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]
Operands = list[Tensor]


class Form:
    names: tuple[str, ...]  # of the consecutive parameters that are rounded
    first: int = 0  # the position of the first of them
    roles: tuple[int, ...] = Role.FACTOR_A, Role.FACTOR_B
    gradient_roles: tuple[int, ...] = (Role.GRADIENT,)

    def operands(self, args: Arguments, kwargs: Keywords) -> Operands:
        """The tensors that this call would round. If there are none, it passes through."""
        return pick(args, kwargs, self.first, self.names)

    def changes_first(self, function: Any) -> bool:
        """Whether this function works in place, on its first argument."""
        return False

    def only_casts(self, layer: Handle, operands: Operands) -> bool:
        """Whether `run` is no more than the function itself, on operands that it has cast."""
        return False

    def run(
        self, function: Any, layer: Handle, operands: Operands, args: Arguments, kwargs: Keywords
    ) -> Any:
        """Emulates a call that has operands."""
        raise NotImplementedError


def argument(args: Arguments, kwargs: Keywords, position: int, name: str) -> Any:
    return args[position] if position < len(args) else kwargs.get(name)


def pick(args: Arguments, kwargs: Keywords, first: int, names: tuple[str, ...]) -> Operands:
    """The consecutive parameters `names` from position `first` on, if all are floating."""
    values = list(args[first : first + len(names)])
    for name in names[len(values) :]:
        values.append(kwargs.get(name))

    for value in values:
        if not is_floating(value):
            return []
    return values


def call_with(
    function: Any, args: Arguments, kwargs: Keywords, first: int, values: dict[str, Tensor]
) -> Any:
    """Calls `function` with the parameters that `pick` took replaced by `values`."""
    if first + len(values) <= len(args):
        return function(*args[:first], *values.values(), *args[first + len(values) :], **kwargs)

    by_position = list(values.values())[: max(len(args) - first, 0)]
    by_name = dict(list(values.items())[len(by_position) :])
    return function(*args[:first], *by_position, **{**kwargs, **by_name})
