"""What PyTorch's simple layers compute, with the recipe or rules of the site that built them."""

from typing import Any

from torch import Tensor, is_grad_enabled
from torch.nn import functional

from .._runtime.resolving import Source, layer_in_module
from .calls import emulate_in
from .cast import are_roundable
from .opaque import is_traced

_CONVOLUTIONS = {3: functional.conv1d, 4: functional.conv2d, 5: functional.conv3d}
_TRANSPOSED = {
    3: functional.conv_transpose1d,
    4: functional.conv_transpose2d,
    5: functional.conv_transpose3d,
}


def linear(module: Any, source: Source, input: Tensor) -> Tensor:
    layer, weight, bias = layer_in_module(source, module), module.weight, module.bias

    # Plain inference goes the shortest way, as most of a model's calls are these.
    if not isinstance(layer, str) and layer.is_simple and not is_grad_enabled():
        rounded = None if is_traced() else layer.repeat(input, weight)
        if rounded is None and are_roundable(input, weight):
            rounded = layer.round_to_repeat(input, weight)
        if rounded is not None:
            layer.calls += 1
            return functional.linear(rounded[0], rounded[1], bias)
    return emulate_in(layer, functional.linear, input, weight, bias)


def bilinear(module: Any, source: Source, input1: Tensor, input2: Tensor) -> Tensor:
    layer = layer_in_module(source, module)
    return emulate_in(layer, functional.bilinear, input1, input2, module.weight, module.bias)


def convolution(
    module: Any, source: Source, input: Tensor, weight: Tensor, bias: Tensor | None
) -> Tensor:
    padding = module.padding
    if module.padding_mode != "zeros":
        input = functional.pad(input, module._reversed_padding_repeated_twice, module.padding_mode)
        padding = 0

    layer, function = layer_in_module(source, module), _CONVOLUTIONS[weight.dim()]
    options = module.stride, padding, module.dilation, module.groups
    return emulate_in(layer, function, input, weight, bias, *options)


def transposed_convolution(
    module: Any, source: Source, input: Tensor, output_size: list[int] | None = None
) -> Tensor:
    stride, padding, dilation = module.stride, module.padding, module.dilation
    weight = module.weight
    extra = module._output_padding(
        input, output_size, stride, padding, module.kernel_size, weight.dim() - 2, dilation
    )

    layer, function = layer_in_module(source, module), _TRANSPOSED[weight.dim()]
    options = stride, padding, extra, module.groups, dilation
    return emulate_in(layer, function, input, weight, module.bias, *options)
