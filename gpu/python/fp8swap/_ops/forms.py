"""The table of operations that can be emulated: which arguments are rounded, and along what."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .._emu.native import Role
from .._runtime.layer import Handle
from . import einsum, product
from .attention import attention, is_emulated
from .cast import acts, cast, cast_factors, is_floating
from .convolution import convolve, convolve_transposed
from .form import Arguments, Form, Keywords, Operands, argument, call_with, pick
from .grouped import GroupedProduct


@dataclass(frozen=True)
class Product(Form):
    """PyTorch's own function on rounded factors, unless the recipe asks for more than that."""

    names: tuple[str, str]
    first: int = 0

    def changes_first(self, function: Any) -> bool:
        return function in _IN_PLACE

    def only_casts(self, layer: Handle, operands: Operands) -> bool:
        return not product.is_needed(operands[0], operands[1], layer)

    def summed_axis(self, b: Tensor) -> int:
        return -2 if b.dim() > 1 else -1

    def compute(
        self, a: Tensor, b: Tensor, layer: Handle, args: Arguments, kwargs: Keywords
    ) -> Tensor:
        """The function's result, from our own product."""
        return product.matmul(a, b, layer, argument(args, kwargs, self.first + 2, "out_dtype"))

    def run(
        self, function: Any, layer: Handle, operands: Operands, args: Arguments, kwargs: Keywords
    ) -> Any:
        a, b = operands
        if product.is_needed(a, b, layer):
            result, out = self.compute(a, b, layer, args, kwargs), kwargs.get("out")
            if self.changes_first(function):
                return args[0].copy_(result)
            return result if out is None else out.resize_(result.shape).copy_(result)

        a, b = cast_factors(a, b, layer, self.summed_axis(b))
        return call_with(function, args, kwargs, self.first, {self.names[0]: a, self.names[1]: b})


@dataclass(frozen=True)
class AddedProduct(Product):
    sums_batches: bool = False

    def compute(
        self, a: Tensor, b: Tensor, layer: Handle, args: Arguments, kwargs: Keywords
    ) -> Tensor:
        result = super().compute(a, b, layer, args, kwargs)
        result = (result.sum(0) if self.sums_batches else result) * kwargs.get("alpha", 1)
        if kwargs.get("beta", 1) == 0:  # then even a NaN in the addend is ignored
            return result
        addend = argument(args, kwargs, 0, "input").to(result.dtype)
        return result.add(addend, alpha=kwargs.get("beta", 1))


class Linear(Product):
    def summed_axis(self, b: Tensor) -> int:
        return -1

    def compute(
        self, a: Tensor, b: Tensor, layer: Handle, args: Arguments, kwargs: Keywords
    ) -> Tensor:
        result, bias = product.matmul(a, b.t(), layer), argument(args, kwargs, 2, "bias")
        return result if bias is None else result + bias.to(result.dtype)


@dataclass(frozen=True)
class Delegated(Form):
    """`emulate` takes the function, the layer, and then the function's own parameters."""

    names: tuple[str, ...]
    emulate: Callable[..., Tensor]

    def run(
        self, function: Any, layer: Handle, operands: Operands, args: Arguments, kwargs: Keywords
    ) -> Any:
        return self.emulate(function, layer, *args, **kwargs)


@dataclass(frozen=True)
class Sum(Form):
    in_place: bool = False
    roles = Role.ADDEND_A, Role.ADDEND_B
    gradient_roles = ()

    def changes_first(self, function: Any) -> bool:
        return self.in_place

    def only_casts(self, layer: Handle, operands: Operands) -> bool:
        return True

    def operands(self, args: Arguments, kwargs: Keywords) -> Operands:
        addends = pick(args, kwargs, 0, ("input", "other"))
        return addends if all(addend.dim() > 0 for addend in addends) else []

    def run(
        self, function: Any, layer: Handle, operands: Operands, args: Arguments, kwargs: Keywords
    ) -> Any:
        a, b = operands
        rounded_a = cast(a, layer, Role.ADDEND_A, -1)
        rounded_b = cast(b, layer, Role.ADDEND_B, -1)

        if self.in_place and acts(layer, Role.ADDEND_A):
            # `b` may be `a` or a view of it, and must not see the rounding of `a`.
            rounded_b = rounded_b if acts(layer, Role.ADDEND_B) else b.clone()
            rounded_a = a.copy_(rounded_a)
        return call_with(function, args, kwargs, 0, {"input": rounded_a, "other": rounded_b})


class Einsum(Form):
    def operands(self, args: Arguments, kwargs: Keywords) -> Operands:
        if args and isinstance(args[0], str):
            listed = len(args) == 2 and isinstance(args[1], (list, tuple))
            factors = list(args[1] if listed else args[1:])
        else:
            factors = list(args[: len(args) // 2 * 2 : 2])
        return factors if len(factors) > 1 and all(is_floating(x) for x in factors) else []

    def run(
        self, function: Any, layer: Handle, operands: Operands, args: Arguments, kwargs: Keywords
    ) -> Any:
        equation = args[0] if isinstance(args[0], str) else einsum.spell(args)
        return einsum.einsum(function, layer, equation, operands)


class Attention(Form):
    names = "query", "key", "value"
    roles = Role.QUERY, Role.KEY, Role.VALUE, Role.PROBABILITY
    gradient_roles = Role.OUTPUT_GRADIENT, Role.SCORE_GRADIENT

    def run(
        self, function: Any, layer: Handle, operands: Operands, args: Arguments, kwargs: Keywords
    ) -> Any:
        if not is_emulated(layer):
            return function(*args, **kwargs)
        return attention(layer, *args, **kwargs)


def _offered(owner: Any, name: str) -> list[Any]:
    """A function that only newer releases of PyTorch have, and an op's usual overload."""
    function = getattr(owner, name, None)
    return [each for each in (function, getattr(function, "default", None)) if each is not None]


_IN_PLACE = (Tensor.addmm_, Tensor.baddbmm_, Tensor.addbmm_, Tensor.addmv_)

_ROWS: list[tuple[Form, list[Any]]] = [
    (Product(("input", "other")), [torch.matmul, torch.linalg.matmul, Tensor.matmul]),
    (Product(("a", "b")), [operator.matmul, operator.imatmul]),
    (Product(("input", "mat2")), [torch.mm, torch.bmm, Tensor.mm, Tensor.bmm]),
    (AddedProduct(("mat1", "mat2"), first=1), [torch.addmm, Tensor.addmm, Tensor.addmm_]),
    (AddedProduct(("batch1", "batch2"), first=1), [torch.baddbmm, Tensor.baddbmm, Tensor.baddbmm_]),
    (
        AddedProduct(("batch1", "batch2"), first=1, sums_batches=True),
        [torch.addbmm, Tensor.addbmm, Tensor.addbmm_],
    ),
    (Product(("input", "vec")), [torch.mv, Tensor.mv]),
    (AddedProduct(("mat", "vec"), first=1), [torch.addmv, Tensor.addmv, Tensor.addmv_]),
    (GroupedProduct(("mat_a", "mat_b")), _offered(functional, "grouped_mm")),
    (GroupedProduct(("input", "mat2")), _offered(torch, "_grouped_mm")),
    (GroupedProduct(("self", "mat2")), _offered(torch.ops.aten, "_grouped_mm")),
    (Linear(("input", "weight")), [functional.linear]),
    (Delegated(("input", "weight"), convolve), [torch.conv1d, torch.conv2d, torch.conv3d]),
    (
        Delegated(("input", "weight"), convolve_transposed),
        [torch.conv_transpose1d, torch.conv_transpose2d, torch.conv_transpose3d],
    ),
    (Delegated(("a", "b"), einsum.tensordot), [torch.tensordot]),
    (Delegated(("input1", "input2", "weight"), einsum.bilinear), [functional.bilinear]),
    (Einsum(), [torch.einsum]),
    (Sum(), [operator.add, torch.add, Tensor.add]),
    (Sum(in_place=True), [operator.iadd, Tensor.add_]),
    (Attention(), [functional.scaled_dot_product_attention]),
]

FORMS: dict[Any, Form] = {function: form for form, functions in _ROWS for function in functions}
