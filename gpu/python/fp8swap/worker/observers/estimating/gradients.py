"""Gets gradients out of code that was written to do without them."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from ... import internals
from ...evaluation.observer import without_compiler


@contextlib.contextmanager
def replacing(owner: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


@contextlib.contextmanager
def _grad_mode(is_on: bool) -> Iterator[None]:
    before = torch.is_grad_enabled()
    internals.set_grad_enabled(is_on)
    try:
        yield
    finally:
        internals.set_grad_enabled(before)


def without_gradients() -> Any:
    """`torch.no_grad()`, for our own code inside `with_gradients`."""
    return _grad_mode(False)


def _ignore(*_: Any) -> None:
    pass


@contextlib.contextmanager
def with_gradients(models: list[nn.Module]) -> Iterator[None]:
    """Makes `no_grad` and `inference_mode` do nothing. The weights get no gradients."""
    with contextlib.ExitStack() as stack:
        for weight in {w for model in models for w in model.parameters() if w.requires_grad}:
            stack.callback(weight.requires_grad_)
            weight.requires_grad_(False)

        stack.enter_context(without_compiler())

        # PyTorch's fused attention layers are taken where no weight needs a gradient.
        stack.callback(
            torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled()
        )
        torch.backends.mha.set_fastpath_enabled(False)

        stack.enter_context(_grad_mode(True))
        stack.enter_context(replacing(*internals.place_of("set_grad_enabled"), _ignore))
        stack.enter_context(replacing(torch.inference_mode, "__enter__", _ignore))
        stack.enter_context(replacing(torch.inference_mode, "__exit__", _ignore))

        # Checkpointing calls this in the backward pass, to run a block again.
        stack.enter_context(replacing(torch.autograd, "enable_grad", lambda: _grad_mode(True)))
        yield


def _call_checkpointed(call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return checkpoint(functools.partial(call, **kwargs), *args, use_reentrant=False)


@contextlib.contextmanager
def checkpointing(blocks: list[nn.Module]) -> Iterator[None]:
    """Each block keeps only its inputs, and runs again in the backward pass."""
    with contextlib.ExitStack() as stack:
        for block in dict.fromkeys(blocks):
            stack.enter_context(internals.wrapping_calls(block, _call_checkpointed))
        yield
