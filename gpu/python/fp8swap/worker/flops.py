"""Counts the matrix FLOPs of everything that runs, with the formulas of PyTorch's flop counter."""

from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

aten = torch.ops.aten


def _attention(query: Tensor, key: Tensor, value: Tensor, *_: Any, **__: Any) -> int:
    return 2 * query.shape[:-1].numel() * key.size(-2) * (query.size(-1) + value.size(-1))


def _first_factor(factor: Tensor, *_: Any, **__: Any) -> int:
    return 2 * factor.numel()


_FORMULAS: dict[Any, Any] = {
    aten._scaled_dot_product_flash_attention_for_cpu: _attention,
    aten.dot: _first_factor,
    aten.mv: _first_factor,
    aten.addmv: lambda _, *args, **kwargs: _first_factor(*args),
    aten.addmm_: flop_registry[aten.addmm],
    aten.baddbmm_: flop_registry[aten.baddbmm],
    **flop_registry,
}

# Under inference_mode these arrive whole, before they have become the ops that have formulas.
_COMPOSITE = {
    aten.linear,
    aten.matmul,
    aten.linalg_matmul,
    aten.einsum,
    aten.tensordot,
    aten.conv1d,
    aten.conv2d,
    aten.conv3d,
    aten.conv_transpose1d,
    aten.conv_transpose2d,
    aten.conv_transpose3d,
    aten.scaled_dot_product_attention,
}


class FlopMeter(TorchDispatchMode):
    total = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func.overloadpacket in _COMPOSITE:
            with self:
                result = func.decompose(*args, **kwargs)
            if result is not NotImplemented:
                return result

        result = func(*args, **kwargs)
        formula = _FORMULAS.get(func.overloadpacket)
        nested = any(isinstance(arg, Tensor) and arg.is_nested for arg in args) if formula else True
        if formula and not nested:
            self.total += int(formula(*args, **kwargs, out_val=result))
        return result
