"""One call of a part of the model, which a lane hands to the main thread."""

from contextvars import Context
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ..._runtime.scopes import Scope, running
from .. import internals


@dataclass
class Step:
    block: nn.Module | None  # None for any other part
    batch: int
    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    context: Context
    scope: Scope | None
    has_gradients: bool

    def leaves(self) -> list[Any]:
        return list(internals.tree_leaves((self.args, self.kwargs)))

    def tensors(self) -> list[Tensor]:
        return [x for x in self.leaves() if type(x) is Tensor and x.layout == torch.strided]

    def run(self) -> Any:
        before = running.scope, torch.is_grad_enabled()
        running.scope = self.scope
        internals.set_grad_enabled(self.has_gradients)
        try:
            return self.context.run(self.function, *self.args, **self.kwargs)
        finally:
            running.scope = before[0]
            internals.set_grad_enabled(before[1])
