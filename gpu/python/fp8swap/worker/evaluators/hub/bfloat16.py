"""Runs a float32 model as if in bfloat16, which many processors multiply very slowly."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from ... import internals


def _rounded(x: Tensor) -> Tensor:
    return x.bfloat16().float() if x.dtype == torch.float32 else x


def _round_inputs(_: nn.Module, args: Any) -> Any:
    return internals.tree_map_only(Tensor, _rounded, args)


def _round_outputs(_: nn.Module, args: Any, output: Any) -> Any:
    return (
        internals.tree_map_only(Tensor, _rounded, output)
        if type(output) in (Tensor, tuple)
        else output
    )


@contextlib.contextmanager
def rounding_outputs(model: nn.Module) -> Iterator[None]:
    """What passes between its modules is rounded. Within each, kernels work in float32 too."""
    with contextlib.ExitStack() as stack:
        for module in model.modules():
            stack.enter_context(module.register_forward_pre_hook(_round_inputs))
            stack.enter_context(module.register_forward_hook(_round_outputs))
        yield
