"""Finds a training script's steps and losses, whatever its loop looks like.

A step is the optimizer's. Its loss is the sum of what `backward()` was called on since the last.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from ... import internals
from ...digests import Digest


def _after(owner: Any, name: str, hook: Callable[..., None]) -> None:
    """`hook` gets the result of each call of that function, and then its arguments."""
    function = getattr(owner, name)

    @functools.wraps(function)
    def hooked(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        hook(result, *args, **kwargs)
        return result

    setattr(owner, name, hooked)


def _uncompiled(method: Callable[..., None]) -> Any:
    """A script may compile its whole step. PyTorch can mark only a plain function."""
    return internals.disable_compiler(lambda *args, **kwargs: method(*args, **kwargs))


def _is_in_backward() -> bool:
    return bool(internals.current_graph_task_id() != -1)


class StepWatcher:
    def __init__(self, on_step: Callable[[Tensor], None]) -> None:
        """`on_step` gets each step's loss, which is left on its device."""
        self._on_step = on_step
        self._loss: Tensor | None = None
        self._scale: Tensor | None = None  # that a GradScaler gave the next loss
        self._has_stepped = False  # during the backward pass that is under way
        self.start = Digest()  # of the first weights, and the first inputs of a module
        self._has_started = False

    def install(self) -> None:
        self._plain_scale = torch.amp.GradScaler.scale
        _after(torch.autograd, "backward", _uncompiled(self._see_backward))
        _after(torch.amp.GradScaler, "scale", _uncompiled(self._see_scale))

        # A step that the scaler skips has used its data all the same, and so counts.
        _after(torch.amp.GradScaler, "update", _uncompiled(self._finish_step))
        register_optimizer_step_pre_hook(_uncompiled(self._see_weights))
        register_optimizer_step_post_hook(_uncompiled(self._finish_step))

    def watch_inputs(self) -> None:
        """Only while nothing is compiled, as the compiler would trace the hook."""

        def see(_: Any, inputs: tuple[Any, ...]) -> None:
            if tensors := [x for x in inputs if isinstance(x, Tensor)]:
                self.start.add(tensors)
                handle.remove()

        handle = register_module_forward_pre_hook(see)

    def _see_weights(self, optimizer: torch.optim.Optimizer, *_: Any) -> None:
        if not self._has_started:
            self._has_started = True
            self.start.add(x for group in optimizer.param_groups for x in group["params"])

    def _see_scale(self, _: Any, scaler: Any, outputs: Any) -> None:
        if isinstance(outputs, Tensor):
            self._scale = self._plain_scale(scaler, torch.ones((), device=outputs.device))

    def _see_backward(self, _: Any, tensors: Any, *args: Any, **kwargs: Any) -> None:
        """Activation checkpointing calls it too, inside the script's own call."""
        if _is_in_backward() or not isinstance(tensors, Tensor | list | tuple):
            return

        for root in [tensors] if isinstance(tensors, Tensor) else tensors:
            if isinstance(root, Tensor) and root.numel() == 1:
                loss = root.detach()
                loss = (loss.full_tensor() if hasattr(loss, "full_tensor") else loss).float().sum()
                loss = loss if self._scale is None else loss / self._scale
                self._loss = loss if self._loss is None else self._loss + loss.to(self._loss.device)

        self._scale = None
        if self._has_stepped:
            self._finish_step()

    def _finish_step(self, *_: Any, **__: Any) -> None:
        """Of several optimizers, the first ends the step."""
        self._has_stepped = _is_in_backward()
        if self._loss is not None and not self._has_stepped:
            loss, self._loss = self._loss, None
            self._on_step(loss)
