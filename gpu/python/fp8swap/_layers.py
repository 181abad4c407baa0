"""Emulating subclasses of PyTorch's layers.

They add one string to the layer and keep its class name, so checkpoints, `isinstance`, pickles and
initialisers that go by name all still work. Pickles refer to this module and these classes.
"""

import functools
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from ._calls import emulate
from ._cast import is_floating
from ._forms import Convolution

_CONVOLUTION = Convolution(("input", "weight"))


class _Emulating(nn.Module):
    fp8_recipe: str = "e4m3"

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, fp8={self.fp8_recipe}"


class _EmulatingConvolution(_Emulating):
    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if is_floating(input) and is_floating(weight):
            input, weight = _CONVOLUTION.round(input, weight, self.fp8_recipe)
        return super()._conv_forward(input, weight, bias)  # type: ignore[misc]


class Linear(_Emulating, nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return emulate(functional.linear, self.fp8_recipe, input, self.weight, self.bias)


class Conv1d(_EmulatingConvolution, nn.Conv1d):
    pass


class Conv2d(_EmulatingConvolution, nn.Conv2d):
    pass


class Conv3d(_EmulatingConvolution, nn.Conv3d):
    pass


EMULATING: dict[type, type[_Emulating]] = {
    nn.Linear: Linear,
    nn.Conv1d: Conv1d,
    nn.Conv2d: Conv2d,
    nn.Conv3d: Conv3d,
}


def may_build_layer(callee: Any) -> bool:
    """Models pass layer classes around, often with some arguments already bound."""
    while isinstance(callee, functools.partial):
        callee = callee.func
    return isinstance(callee, type) and callee in EMULATING


def build(callee: Any, recipe: str, /, *args: Any, **kwargs: Any) -> nn.Module:
    layer = callee(*args, **kwargs)
    layer.__class__ = EMULATING[type(layer)]
    layer.fp8_recipe = recipe
    return layer
