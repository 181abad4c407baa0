"""Rounds one tensor, in a way that suits autograd, torch.compile and function transforms."""

import functools
from typing import Any, TypeGuard

import torch
from torch import Tensor

from . import _native

DTYPES = {torch.float32: 0, torch.bfloat16: 1, torch.float16: 2}

_PLAIN = (Tensor, torch.nn.Parameter)


def is_floating(value: Any) -> TypeGuard[Tensor]:
    """True for the tensors that are rounded. Everything else passes through."""
    return (
        isinstance(value, Tensor)
        and value.dtype in DTYPES
        and value.layout == torch.strided
        and not value.is_nested
    )


@functools.lru_cache(maxsize=4096)
def _plan(
    recipe: str,
    role: int,
    dtype: torch.dtype,
    device: int,
    axis: int,
    layout: tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]],
) -> _native.Cast:
    return _native.Cast(_native.parse_recipe(recipe), role, DTYPES[dtype], device, axis, layout)


def _round(x: Tensor, recipe: str, role: int, axis: int) -> Tensor:
    if not (x.is_cuda or x.is_cpu) or (x.is_cuda and torch.version.hip):
        return _round(x.cpu(), recipe, role, axis).to(x.device)

    out = torch.empty_like(x)
    if x.is_neg() or x.dim() >= _native.MAX_RANK:
        x = out.copy_(x)

    device = x.get_device()
    plan = _plan(recipe, role, x.dtype, device, axis, (x.shape, x.stride(), out.stride()))
    if device == _native.CPU:
        _native.library().fp8emu_set_threads(torch.get_num_threads())
        plan.run(x.data_ptr(), out.data_ptr())
        return out

    # PyTorch's allocator orders reuse by stream, so the scratch may be dropped at once.
    scratch = x.new_empty(plan.scratch, dtype=torch.uint8) if plan.scratch else out
    stream = torch._C._cuda_getCurrentRawStream(device)
    plan.run(x.data_ptr(), out.data_ptr(), scratch.data_ptr(), stream)
    return out


class _StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, recipe: str, role: int, axis: int) -> Tensor:
        return _round(x, recipe, role, axis)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return gradient, None, None, None


@torch.library.custom_op("fp8swap::cast", mutates_args=())
def _cast_op(x: Tensor, recipe: str, role: int, axis: int) -> Tensor:
    """For compilers and tracers, which cannot see through ctypes. It is slower to call."""
    if not _native.parse_recipe(recipe).casts(role):
        return x.clone()
    return _round(x, recipe, role, axis)


_cast_op.register_fake(lambda x, recipe, role, axis: torch.empty_like(x))
_cast_op.register_autograd(_StraightThrough.backward)


class _Transformable(_StraightThrough):
    """The form that vmap and torch.func.grad need. It too is slower to call."""

    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, recipe: str, role: int, axis: int) -> Tensor:  # type: ignore[override]
        return _cast_op(x, recipe, role, axis)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_: Any) -> Tensor:
        return tangent


@torch.compiler.assume_constant_result
def casts(recipe: str, role: int) -> bool:
    """Whether the recipe gives this role a format."""
    return _native.parse_recipe(recipe).casts(role)


def cast(x: Tensor, recipe: str, role: int, axis: int) -> Tensor:
    """Rounds a floating tensor whose rows run along `axis`."""
    if not casts(recipe, role):
        return x
    if torch.compiler.is_compiling():
        return _cast_op(x, recipe, role, axis)

    if torch._C._functorch.is_functorch_wrapped_tensor(x):
        return _Transformable.apply(x, recipe, role, axis)

    watched = torch._C._len_torch_dispatch_stack() or torch._C._is_tracing()
    if watched or type(x) not in _PLAIN or x.is_meta:
        return _cast_op(x, recipe, role, axis)
    if x.requires_grad and torch.is_grad_enabled():
        return _StraightThrough.apply(x, recipe, role, axis)
    return _round(x, recipe, role, axis)
