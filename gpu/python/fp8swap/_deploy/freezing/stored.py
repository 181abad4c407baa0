"""A weight as FP8 codes and scales, with the calibrated values that its input's cast needs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..._emu.native import Role
from ..._ops.tensor_cores.matrix import BLOCK, LINES_PER_SCALE, Matrix, has_blocks, scales_shape
from ..._runtime.layer import Layer
from .numerics import numerics_of, with_fast_sums

_BITS = {1: torch.uint8, 4: torch.int32}


class Use(NamedTuple):
    """A parameter as the weight of a product."""

    layer: Layer
    is_transposed: bool = False  # it is [in features, out features]
    is_by_matrix: bool = True  # each matrix of a stack is a tensor with scales of its own


def decode(matrix: Matrix, dtype: torch.dtype) -> Tensor:
    codes, scales, block = matrix
    if LINES_PER_SCALE[block] > 1:
        scales = scales.repeat_interleave(BLOCK, -2)[..., : codes.size(-2), :]
    if has_blocks(block):
        scales = scales.repeat_interleave(BLOCK, -1)[..., : codes.size(-1)]
    return (codes.float() * scales).to(dtype)


def _encode(weight: Tensor, layer: Layer, block: str, is_by_matrix: bool) -> tuple[Tensor, Tensor]:
    """The scales have the codes' rank, however few they are."""
    shape = (*weight.shape[:-2], *scales_shape(weight.size(-2), weight.size(-1), block))
    if weight.is_meta:
        return weight.new_empty(weight.shape, dtype=torch.uint8), weight.new_empty(shape).float()
    if weight.dim() == 3 and is_by_matrix:
        each = [_encode(matrix, layer, block, True) for matrix in weight]
        return torch.stack([codes for codes, _ in each]), torch.stack([s for _, s in each])

    codes, scales = layer.encode(weight, Role.FACTOR_B, None, None)
    return codes, scales.expand(shape).contiguous()


class EncodedWeight(nn.Module):
    """Its codes are [out features, in features], or a stack of those, whatever the original was."""

    _version = 1  # of the buffers' names and layout, which PyTorch writes into a state_dict

    codes: Tensor
    scales: Tensor
    input_amax: Tensor | None
    smoothing: Tensor | None  # what the input is divided by; the codes are multiplied by it

    def __init__(self, weight: Tensor, use: Use, is_fast: bool) -> None:
        super().__init__()
        layer, self.is_transposed, is_by_matrix = use
        weight = weight.mT if self.is_transposed else weight
        self.recipe = with_fast_sums(layer.recipe) if is_fast else layer.recipe.text
        self.dtype = weight.dtype
        self.numerics = numerics_of(self.recipe)

        with torch.no_grad():
            codes, scales = _encode(weight, layer, self.numerics.weight_block, is_by_matrix)
        self.register_buffer("codes", codes.view(self.numerics.weight_dtype))
        self.register_buffer("scales", scales)
        self.shortcuts: dict[Any, Any] = {}

        width = weight.size(-1)
        amax, smoothing = layer.static_amax(Role.FACTOR_A, width=width), layer.smoothing(width)
        calibrated = {"input_amax": amax, "smoothing": smoothing}
        for name, value in calibrated.items():
            self.register_buffer(name, None if value is None else value.to(codes.device, copy=True))

    def matrix(self) -> Matrix:
        buffers: Any = self._buffers  # which is faster than reading attributes
        return Matrix(buffers["codes"], buffers["scales"], self.numerics.weight_block)

    def extra_repr(self) -> str:
        return f"{list(self.codes.shape)}, fp8={self.recipe}"

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """`model.to(dtype)` converts every floating buffer. These follow it only to a device."""
        self.dtype = fn(self.scales.new_empty(0, dtype=self.dtype)).dtype
        return super()._apply(lambda x: fn(x.view(_BITS[x.itemsize])).view(x.dtype), recurse)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        """PyTorch would convert codes of another format, whose scales then do not fit them."""
        codes, errors = state.get(f"{prefix}codes"), rest[-1]
        is_smoothed = f"{prefix}smoothing" in state
        if codes is not None and codes.dtype != self.codes.dtype:
            fault = f"holds {codes.dtype} codes, but is frozen here as {self.codes.dtype}"
        elif codes is not None and is_smoothed != (self.smoothing is not None):
            fault = "is smoothed in only one of the state_dict and this model"
        else:
            return super()._load_from_state_dict(state, prefix, *rest)
        errors.append(
            f"{prefix[:-1]} {fault}. Freeze the model with the plan that it was saved in."
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "numerics": None, "shortcuts": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({**state, "numerics": numerics_of(state["recipe"])})
