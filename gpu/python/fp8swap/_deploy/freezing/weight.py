"""What takes a frozen parameter's place in its module.

It is no tensor, but PyTorch's functions hand their calls to it. A product with it as the weight
runs from the FP8 codes. Any other use gets the decoded values, so no model's code has to change.
"""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils._pytree import tree_map

from ..._ops import calls
from ..._ops.tensor_cores.matrix import Matrix, Routes
from . import computing, shortcuts
from .products import pick
from .read_only import IN_PLACE_OPERATORS, read_only, refuse_write
from .stored import EncodedWeight, Use, decode


class _TensorLike(calls.StandIn):
    def view_of_codes(self) -> "View":
        raise NotImplementedError

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = _run_from_codes(func, args, kwargs)
        if result is not None:
            return result
        return func(*tree_map(_readable, args), **tree_map(_readable, kwargs))

    def emulate(self, callee: Any, source: Any, args: Any, kwargs: Any) -> Any:
        """At a swapped site."""
        result = _run_from_codes(callee, args, kwargs)
        if result is not None:
            return result
        return calls.emulate(callee, source, *tree_map(_decoded, args), **kwargs)

    @property
    def tensor(self) -> Tensor:  # type: ignore[override]
        return _decoded(self)

    @property
    def data(self) -> Tensor:
        return _readable(self)

    @data.setter
    def data(self, _: Any) -> None:
        refuse_write()

    @property
    def shape(self) -> torch.Size:
        view = self.view_of_codes()
        *stack, lines, depth = view.stored.codes.shape
        stack = stack if view.index is None else [*getattr(view.index, "shape", ())]
        return torch.Size([*stack, depth, lines] if view.is_transposed else [*stack, lines, depth])

    @property
    def device(self) -> torch.device:
        return self.view_of_codes().stored.codes.device

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def mT(self) -> "View":
        view = self.view_of_codes()
        return View(view.stored, not view.is_transposed, view.index)

    @property
    def T(self) -> "View":
        return self.mT

    def t(self) -> "View":
        return self.mT

    def dim(self) -> int:
        return self.ndim

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    def transpose(self, dim0: int, dim1: int) -> Any:
        rank = self.ndim
        if dim0 % rank + dim1 % rank == 2 * rank - 3:
            return self.mT
        return _readable(self).transpose(dim0, dim1)

    def __getitem__(self, key: Any) -> Any:
        view = self.view_of_codes()
        if picks_matrices(key) and view.index is None and self.ndim == 3:
            return View(view.stored, view.is_transposed, key)
        return _readable(self)[key]

    def __len__(self) -> int:
        return int(self.shape[0])

    def __matmul__(self, other: Tensor) -> Tensor:
        result = _matmul(self, other)
        return _decoded(self) @ other if result is None else result

    def __rmatmul__(self, other: Tensor) -> Tensor:
        result = _matmul(other, self)
        return other @ _decoded(self) if result is None else result


def _on_decoded(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda self, other: function(_decoded(self), _decoded(other))


for _name in ("add", "sub", "mul", "truediv"):
    setattr(_TensorLike, f"__{_name}__", _on_decoded(getattr(operator, _name)))
for _name in IN_PLACE_OPERATORS:
    setattr(_TensorLike, _name, refuse_write)


def picks_matrices(key: Any) -> bool:
    """Whether a stack indexed by this gives one of its matrices, or a list of them."""
    if isinstance(key, Tensor):
        return key.dim() < 2 and key.dtype in (torch.int32, torch.int64)
    return type(key) is int


class View(_TensorLike):
    """A stored weight, transposed or not, or the matrices of a stack that `index` picks."""

    def __init__(self, stored: "FrozenWeight", is_transposed: bool, index: Any = None) -> None:
        self.stored, self.is_transposed, self.index = stored, is_transposed, index

    def view_of_codes(self) -> "View":
        return self

    @property
    def dtype(self) -> torch.dtype:
        return self.stored.dtype

    def matrix(self) -> Matrix:
        whole = self.stored.matrix()
        return whole if self.index is None else pick(whole, self.index)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(Tensor, name):
            raise AttributeError(name)
        return getattr(_readable(self), name)


class FrozenWeight(EncodedWeight, _TensorLike):
    requires_grad = False

    def __init__(
        self, weight: Tensor, use: Use, runs_products: bool, is_fast: bool = False
    ) -> None:
        """A swapped layer runs the products itself, so other code gets only its weight's values."""
        super().__init__(weight, use, is_fast)
        self.runs_products = runs_products
        self._tell_compiler()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._tell_compiler()

    def _tell_compiler(self) -> None:
        """It hands us only calls of the functions that it lists, and lacks the grouped product."""
        if self.codes.dim() == 3 and hasattr(torch, "_grouped_mm"):
            from torch._dynamo.variables.torch import get_overridable_functions

            get_overridable_functions().add(torch._grouped_mm)

    def view_of_codes(self) -> View:
        return View(self, self.is_transposed)

    def decode(self) -> Tensor:
        """The values, with the shape and dtype of the parameter."""
        return _decoded(self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(Tensor, name):
            return super().__getattr__(name)
        return getattr(_readable(self), name)


def _decoded(value: Any) -> Any:
    if not isinstance(value, _TensorLike):
        return value

    view = value.view_of_codes()
    values, smoothing = decode(view.matrix(), torch.float32), view.stored.smoothing
    values = (values if smoothing is None else values / smoothing).to(view.dtype)
    return values.mT if view.is_transposed else values


def _readable(value: Any) -> Any:
    return read_only(_decoded(value)) if isinstance(value, _TensorLike) else value


def _as_weight(value: Any, is_transposed: bool) -> View | None:
    """The view, if it lies so that the product sums along its stored rows."""
    view = value.view_of_codes() if isinstance(value, _TensorLike) else None
    is_usable = view is not None and view.stored.runs_products
    return view if view is not None and is_usable and view.is_transposed == is_transposed else None


def _times(x: Any, view: View | None, bias: Tensor | None = None) -> Tensor | None:
    if view is None or not isinstance(x, Tensor):
        return None
    if view.ndim == 2:
        outs = shortcuts.linear(x, [view.stored], [bias]) if view.index is None else None
        return (outs or computing.linear(x, view.stored, [view.matrix()], [bias]))[0]
    if x.dim() != 3 or len(x) != view.size(0):
        return None

    index = view.index if view.index is None else view.index.long() % len(view.stored.codes)
    return computing.routed(x, view.stored, Routes(picks=index))


def _matmul(input: Any = None, other: Any = None, **options: Any) -> Tensor | None:
    if options:
        return None
    if isinstance(input, Tensor):
        return _times(input, _as_weight(other, True))

    is_stack = isinstance(other, Tensor) and other.dim() > 1
    result = _times(other.mT if is_stack else other, _as_weight(input, False))
    return result.mT if is_stack and result is not None else result


def _with_addend(x: Any, view: View | None, addend: Any) -> Tensor | None:
    is_bias = view is not None and view.ndim == 2 and addend is not None
    if view is not None and is_bias and addend.shape == view.stored.codes.shape[-2:-1]:
        return _times(x, view, addend)

    result = _times(x, view)
    return result if result is None or addend is None else result + addend.to(result.dtype)


def _linear(input: Any, weight: Any, bias: Any = None) -> Tensor | None:
    return _with_addend(input, _as_weight(weight, False), bias)


def _addmm(input: Any, mat1: Any = None, mat2: Any = None, **options: Any) -> Tensor | None:
    return None if options else _with_addend(mat1, _as_weight(mat2, True), input)


def _grouped(x: Any = None, weight: Any = None, offs: Any = None, **options: Any) -> Tensor | None:
    view = _as_weight(weight, True)
    if view is None or view.index is not None or any([v is not None for v in options.values()]):
        return None
    if offs is None or x.dim() != 2:
        return _times(x, view) if offs is None else None
    return computing.routed(x, view.stored, Routes(offsets=offs.contiguous()))


def _offered(*places: tuple[Any, str]) -> list[Any]:
    return [getattr(owner, name) for owner, name in places if hasattr(owner, name)]


MATMULS = [torch.matmul, torch.mm, torch.bmm, Tensor.matmul, Tensor.mm, Tensor.bmm]
MATMULS += [operator.matmul, Tensor.__matmul__, torch.linalg.matmul]
GROUPED = _offered(
    (functional, "grouped_mm"),
    (torch, "_grouped_mm"),
    (torch.ops.aten, "_grouped_mm"),
    (torch.ops.transformers, "grouped_mm_fallback"),
)

# Each gives None for a call that it cannot run from the codes.
PRODUCTS: dict[Any, Any] = {
    functional.linear: _linear,
    **dict.fromkeys(MATMULS, _matmul),
    **dict.fromkeys([torch.addmm, Tensor.addmm, torch.baddbmm, Tensor.baddbmm], _addmm),
    **dict.fromkeys(GROUPED, _grouped),
}


def _run_from_codes(function: Any, args: Any, kwargs: Any) -> Tensor | None:
    product = PRODUCTS.get(function)
    return None if product is None else product(*args, **kwargs)
