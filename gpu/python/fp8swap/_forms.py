"""The table of operations that can be emulated: which arguments are rounded, and along what."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ._attention import attention
from ._cast import cast, casts, is_floating
from ._native import Role

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]


class Form:
    def operands(self, args: Arguments, kwargs: Keywords) -> list[Tensor]:
        """The tensors that this call would round. If there are none, it passes through."""
        raise NotImplementedError

    def run(self, function: Any, recipe: str, args: Arguments, kwargs: Keywords) -> Any:
        """Emulates a call that has operands."""
        raise NotImplementedError


def _pick(args: Arguments, kwargs: Keywords, first: int, names: tuple[str, ...]) -> list[Tensor]:
    """The consecutive parameters `names` from position `first` on, if all are floating."""
    values = [
        args[first + i] if first + i < len(args) else kwargs.get(name)
        for i, name in enumerate(names)
    ]
    floating = [value for value in values if is_floating(value)]
    return floating if len(floating) == len(values) else []


def _call_with(
    function: Any, args: Arguments, kwargs: Keywords, first: int, values: dict[str, Tensor]
) -> Any:
    """Calls `function` with the parameters that `_pick` took replaced by `values`."""
    positional, keywords = list(args), dict(kwargs)
    for i, (name, value) in enumerate(values.items()):
        if first + i < len(args):
            positional[first + i] = value
        else:
            keywords[name] = value
    return function(*positional, **keywords)


def _matrix_axes(a: Tensor, b: Tensor) -> tuple[int, int]:
    return -1, -2 if b.dim() > 1 else -1


def _linear_axes(a: Tensor, b: Tensor) -> tuple[int, int]:
    return -1, -1


@dataclass(frozen=True)
class Product(Form):
    names: tuple[str, str]
    first: int = 0
    axes: Callable[[Tensor, Tensor], tuple[int, int]] = _matrix_axes

    def operands(self, args: Arguments, kwargs: Keywords) -> list[Tensor]:
        return _pick(args, kwargs, self.first, self.names)

    def round(self, a: Tensor, b: Tensor, recipe: str) -> tuple[Tensor, Tensor]:
        a_axis, b_axis = self.axes(a, b)
        return cast(a, recipe, Role.FACTOR_A, a_axis), cast(b, recipe, Role.FACTOR_B, b_axis)

    def run(self, function: Any, recipe: str, args: Arguments, kwargs: Keywords) -> Any:
        a, b = self.operands(args, kwargs)
        a, b = self.round(a, b, recipe)
        return _call_with(function, args, kwargs, self.first, {self.names[0]: a, self.names[1]: b})


class Convolution(Product):
    """A row is one pixel's channels in the input, and one whole filter in the weight."""

    def round(self, a: Tensor, b: Tensor, recipe: str) -> tuple[Tensor, Tensor]:
        image = cast(a, recipe, Role.FACTOR_A, 1 - b.dim())
        if not casts(recipe, Role.FACTOR_B):
            return image, b

        filters = cast(b.flatten(1), recipe, Role.FACTOR_B, -1).view(b.shape)
        return image, filters if b.is_contiguous() else torch.empty_like(b).copy_(filters)


@dataclass(frozen=True)
class Sum(Form):
    in_place: bool = False

    def operands(self, args: Arguments, kwargs: Keywords) -> list[Tensor]:
        addends = _pick(args, kwargs, 0, ("input", "other"))
        return addends if all(addend.dim() > 0 for addend in addends) else []

    def run(self, function: Any, recipe: str, args: Arguments, kwargs: Keywords) -> Any:
        a, b = self.operands(args, kwargs)
        rounded_a = cast(a, recipe, Role.ADDEND_A, -1)
        rounded_b = cast(b, recipe, Role.ADDEND_B, -1)

        if self.in_place and casts(recipe, Role.ADDEND_A):
            # `b` may be `a` or a view of it, and must not see the rounding of `a`.
            rounded_b = rounded_b if casts(recipe, Role.ADDEND_B) else b.clone()
            rounded_a = a.copy_(rounded_a)
        return _call_with(function, args, kwargs, 0, {"input": rounded_a, "other": rounded_b})


def _summed_axis(equation: str, position: int) -> int:
    """The last dimension of an einsum operand whose letter the result lacks."""
    left, arrow, kept = equation.replace(" ", "").partition("->")
    if not arrow:
        kept = "".join([letter for letter in left if left.count(letter) == 1])

    terms = left.split(",")
    before, _, after = terms[min(position, len(terms) - 1)].rpartition("...")
    axes = [i for i, letter in enumerate(before) if letter not in kept]
    axes += [i - len(after) for i, letter in enumerate(after) if letter not in kept]
    return axes[-1] if axes else -1


class Einsum(Form):
    """The first factor is `a`, and each later one is a `b`."""

    def operands(self, args: Arguments, kwargs: Keywords) -> list[Tensor]:
        if args and isinstance(args[0], str):
            listed = len(args) == 2 and isinstance(args[1], (list, tuple))
            factors = list(args[1] if listed else args[1:])
        else:
            factors = list(args[: len(args) // 2 * 2 : 2])
        return factors if len(factors) > 1 and all(is_floating(x) for x in factors) else []

    def run(self, function: Any, recipe: str, args: Arguments, kwargs: Keywords) -> Any:
        equation = args[0] if isinstance(args[0], str) else self._spell(args)
        factors = [
            cast(x, recipe, Role.FACTOR_B if i else Role.FACTOR_A, _summed_axis(equation, i))
            for i, x in enumerate(self.operands(args, kwargs))
        ]
        return function(equation, *factors, **kwargs)

    @staticmethod
    def _spell(args: Arguments) -> str:
        """The equation for `einsum(a, [0, 1], b, [1, 2], [0, 2])`."""
        letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

        def term(numbers: Any) -> str:
            return "".join(["..." if n is Ellipsis else letters[n] for n in numbers])

        left = ",".join([term(numbers) for numbers in args[1::2]])
        return f"{left}->{term(args[-1])}" if len(args) % 2 else left


class Attention(Form):
    def operands(self, args: Arguments, kwargs: Keywords) -> list[Tensor]:
        return _pick(args, kwargs, 0, ("query", "key", "value"))

    def run(self, function: Any, recipe: str, args: Arguments, kwargs: Keywords) -> Any:
        roles = (Role.QUERY, Role.KEY, Role.VALUE, Role.PROBABILITY)
        if not any(casts(recipe, role) for role in roles):
            return function(*args, **kwargs)
        return attention(recipe, *args, **kwargs)


_ROWS: list[tuple[Form, list[Any]]] = [
    (Product(("input", "other")), [torch.matmul, torch.linalg.matmul, Tensor.matmul]),
    (Product(("a", "b")), [operator.matmul, operator.imatmul]),
    (Product(("input", "mat2")), [torch.mm, torch.bmm, Tensor.mm, Tensor.bmm]),
    (Product(("mat1", "mat2"), first=1), [torch.addmm, Tensor.addmm, Tensor.addmm_]),
    (Product(("batch1", "batch2"), first=1), [torch.baddbmm, Tensor.baddbmm, Tensor.baddbmm_]),
    (Product(("input", "weight"), axes=_linear_axes), [functional.linear]),
    (Convolution(("input", "weight")), [functional.conv1d, functional.conv2d, functional.conv3d]),
    (Einsum(), [torch.einsum]),
    (Sum(), [operator.add, torch.add, Tensor.add]),
    (Sum(in_place=True), [operator.iadd, Tensor.add_]),
    (Attention(), [functional.scaled_dot_product_attention]),
]

FORMS: dict[Any, Form] = {function: form for form, functions in _ROWS for function in functions}
