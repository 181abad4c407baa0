"""A matrix product that we compute ourselves, for `accum=` and for `grad=`.

Each of the three products of training casts its factors along its own summed dimension.
"""

from typing import Any

import torch
from torch import Tensor

from .._emu.native import Role
from .._runtime.clock import clock
from .._runtime.constants import constant
from .._runtime.layer import Handle, Layer, recipe_of
from .cast import quantized, setting
from .factors import multiply, prepare, rotates_widely
from .opaque import autocast_dtype, is_transformed, opaque


@constant
def has_accumulator(layer: Handle) -> bool:
    parsed = recipe_of(layer)
    return parsed.rounds[Role.FACTOR_A] and parsed.accumulator != "fp32"


@constant
def is_delayed(layer: Handle) -> bool:
    return "delayed" in recipe_of(layer).amax_sources


@constant
def _are_alike(layer: Handle) -> bool:
    """Whether both backward products find the same amax in the gradient."""
    return not recipe_of(layer).backward and not recipe_of(layer).rotates[Role.GRADIENT]


def may_outgrow(layer: Handle, x: Tensor) -> bool:
    """Whether rotating it can give values beyond fp16, so that they must be held in f32."""
    return autocast_dtype(x) == torch.float16 and rotates_widely(layer, Role.FACTOR_A)


@constant
def casts_backward(layer: Handle, role: int | None = None) -> bool:
    """Whether the backward product whose other factor has this role, or either, is ours."""
    recipe = recipe_of(layer)
    has_own = bool(recipe.backward) if role is None else role in recipe.backward
    return recipe.rounds[Role.GRADIENT] or has_own


def _is_checkpointed() -> bool:
    """Reentrant checkpointing first runs without gradients, inside an autograd function. That pass
    must lay its factors out as the second will, or their stochastic rounding would differ.
    """
    if torch.compiler.is_compiling() or torch.is_inference_mode_enabled():
        return False
    return not torch._C._is_fwd_grad_enabled()


def is_needed(a: Tensor, b: Tensor, layer: Handle) -> bool:
    """Whether PyTorch's product of rounded factors falls short of the recipe."""
    trains = torch.is_grad_enabled() and (a.requires_grad or b.requires_grad)
    if has_accumulator(layer) or may_outgrow(layer, a):
        return True
    return casts_backward(layer) and (trains or _is_checkpointed())


@opaque("product", lambda a, b, *rest: a.new_empty(*a.shape[:2], b.size(1), dtype=rest[-1]))
def _product(
    a: Tensor, b: Tensor, layer: Layer, a_role: int, b_role: int, dtype: torch.dtype
) -> Tensor:
    own = layer.for_product(b_role) if a_role == Role.GRADIENT else layer

    def compute() -> Tensor:
        return multiply(prepare(a, own, a_role, dtype), prepare(b, own, b_role, dtype), dtype)

    with torch.autocast(a.device.type, enabled=False):
        return layer.audit(layer, a, b, (a_role, b_role), compute) if layer.audit else compute()


def _input_gradient(gradient: Tensor, other: Tensor, layer: Handle, role: int) -> Tensor:
    """`gradient @ other`, where `other` is a factor of the forward product."""
    if casts_backward(layer, role):
        return _multiply_stacks(gradient, other.mT, layer, Role.GRADIENT, role, gradient.dtype)
    return gradient @ quantized(other, layer, role, -1).to(gradient.dtype)


class _Product(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(
        a: Tensor, b: Tensor, layer: Handle, a_role: int, b_role: int, dtype: torch.dtype
    ) -> Tensor:
        return _product(a, b, layer, a_role, b_role, dtype)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:2])
        ctx.layer, ctx.a_role, ctx.b_role = inputs[2:5]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        a, b = ctx.saved_tensors
        for_a = for_b = None
        if ctx.needs_input_grad[0]:
            for_a = _input_gradient(gradient, b, ctx.layer, ctx.b_role).to(a.dtype)
        if ctx.needs_input_grad[1]:
            for_b = _input_gradient(gradient.mT, a, ctx.layer, ctx.a_role).to(b.dtype)
        return for_a, for_b, None, None, None, None


def _fake_timed(a: Tensor, b: Tensor, layer: Any, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    time = torch.empty(1, dtype=torch.int64, device="cpu")
    return a.new_empty(*a.shape[:2], b.size(1), dtype=dtype), time


@opaque("timed_product", _fake_timed)
def _timed_product(a: Tensor, b: Tensor, layer: Layer, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    time = clock.now()
    return _product(a, b, layer, Role.FACTOR_A, Role.FACTOR_B, dtype), time


@opaque("timed_gradient", lambda g, other, *_: g.new_empty(*g.shape[:2], other.size(2)))
def _timed_gradient(
    gradient: Tensor, other: Tensor, time: Tensor, layer: Layer, role: int, is_measured: bool
) -> Tensor:
    with clock.back_at(time, is_measured):
        return _input_gradient(gradient, other, layer, role)


class _DelayedProduct(torch.autograd.Function):
    """Its backward pass casts the factors with the scales of this very call."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, layer: Handle, dtype: torch.dtype) -> Tensor:
        result, time = _timed_product(a, b, layer, dtype)
        ctx.save_for_backward(a, b, time)
        ctx.layer = layer
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        a, b, time = ctx.saved_tensors
        for_a = for_b = None
        if ctx.needs_input_grad[0]:
            for_a = _timed_gradient(gradient, b, time, ctx.layer, Role.FACTOR_B, False).to(a.dtype)
        if ctx.needs_input_grad[1]:
            is_measured = for_a is not None and _are_alike(ctx.layer)
            for_b = _timed_gradient(gradient.mT, a, time, ctx.layer, Role.FACTOR_A, is_measured)
            for_b = for_b.to(b.dtype)
        return for_a, for_b, None, None


def _multiply_factors(a: Tensor, b: Tensor, layer: Handle, dtype: torch.dtype) -> Tensor:
    if is_delayed(layer) and torch.is_grad_enabled():
        if torch.compiler.is_compiling() or not is_transformed():
            return _DelayedProduct.apply(a, b, layer, dtype)
    return _multiply_stacks(a, b, layer, Role.FACTOR_A, Role.FACTOR_B, dtype)


def _multiply_stacks(*args: Any) -> Tensor:
    """Autograd's wrapper takes longer than a small product, so inference goes without it."""
    if torch.is_grad_enabled() or (not torch.compiler.is_compiling() and is_transformed()):
        return _Product.apply(*args)
    return _product(*args)


def batch_of(a: Tensor, b: Tensor) -> torch.Size:
    first, second = a.shape[:-2], b.shape[:-2]
    return first if first == second else torch.broadcast_shapes(first, second)  # which is slow


def stack(x: Tensor, batch: torch.Size) -> Tensor:
    return x.expand(*batch, -1, -1).reshape(batch.numel(), *x.shape[-2:])


def matmul(a: Tensor, b: Tensor, layer: Handle, out_dtype: torch.dtype | None = None) -> Tensor:
    """`a @ b`, with PyTorch's rules for shapes."""
    if not a.dim() or not b.dim() or a.size(-1) != b.size(-2 if b.dim() > 1 else 0):
        raise RuntimeError(f"Shapes {list(a.shape)} and {list(b.shape)} cannot be multiplied.")
    if autocast_dtype(a) != autocast_dtype(b) or a.device != b.device:
        raise RuntimeError(f"Factors differ: {a.dtype} on {a.device}, {b.dtype} on {b.device}.")

    options = layer, out_dtype or autocast_dtype(a)
    if b.dim() == 1:
        return matmul(a, b[:, None], layer, out_dtype).squeeze(-1)
    if b.dim() == 2:
        rows = a.reshape(1, a.shape[:-1].numel(), a.size(-1))
        return _multiply_factors(rows, b.mT[None], *options).view(*a.shape[:-1], b.size(1))
    if a.dim() == 1:
        return matmul(a[None], b, layer, out_dtype).squeeze(-2)

    batch = batch_of(a, b)
    out = _multiply_factors(stack(a, batch), stack(b.mT, batch), *options)
    return out.view(*batch, *out.shape[1:])


class _RoundGradient(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, layer: Handle, axis: int) -> Tensor:
        return x.clone()  # a view could not be changed in place afterwards

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.layer, ctx.axis = inputs[1:]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return quantized(gradient, ctx.layer, Role.GRADIENT, ctx.axis), None, None


def round_gradient(result: Tensor, layer: Handle, axis: int) -> Tensor:
    """For operations whose backward products are PyTorch's own: their gradient is cast once."""
    if result.requires_grad and setting(layer, "format", Role.GRADIENT) != "none":
        return _RoundGradient.apply(result, layer, axis)
    return result
