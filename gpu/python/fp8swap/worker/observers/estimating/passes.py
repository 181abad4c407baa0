"""Runs an evaluator so that each of its batches is followed by a backward pass."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from ...._runtime.models import models
from ... import internals
from .gradients import replacing
from .harms import Harms


class NoGradient(Exception):
    pass


def _go_backward(harms: Harms, output: Any, name: str, is_only_batch: bool) -> None:
    if not isinstance(output, Tensor) or not output.requires_grad:
        raise NoGradient(f"'{name}' has no gradient that leads to the selected sites")
    harms.go_backward(output, is_only_batch)


@contextlib.contextmanager
def _around_models(run: Callable[[nn.Module, Callable[[], Any], Any], Any]) -> Iterator[None]:
    """Hands `run` each call of a module that no other module made, and its keywords."""
    call, depth = internals.call_module, [0]

    def call_module(self: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        depth[0] += 1
        try:
            if depth[0] > 1:
                return call(self, *args, **kwargs)
            return run(self, lambda: call(self, *args, **kwargs), kwargs)
        finally:
            depth[0] -= 1

    with replacing(*internals.place_of("call_module"), call_module):
        yield


def by_batches(batches: Callable[[], Iterator[Any]], harms: Harms, name: str) -> None:
    """For an evaluator that gives its output a batch at a time."""
    for outputs in batches():
        _go_backward(harms, outputs.get(name), name, False)


def at_once(evaluate: Callable[[], Any], harms: Harms, name: str) -> None:
    """From the very tensor that the evaluator returns, unless it has more than one batch."""
    called, whole = set[nn.Module](), models()

    def once(module: nn.Module, call: Callable[[], Any], _: Any) -> Any:
        if module in called and module in whole and next(module.parameters(), None) is not None:
            raise NoGradient("the evaluator has several batches")
        called.add(module)
        return call()

    with _around_models(once):
        result = evaluate()
    _go_backward(harms, result.get(name) if isinstance(result, Mapping) else result, name, True)


def _main_output(result: Any, mask: Any) -> Any:
    named = result.get("logits") if isinstance(result, Mapping) else getattr(result, "logits", None)
    tensors = [
        x
        for x in [named, *internals.tree_leaves(result)]
        if isinstance(x, Tensor) and x.requires_grad
    ]
    if tensors and isinstance(mask, Tensor) and mask.shape == tensors[0].shape[:-1]:
        return tensors[0][mask.to(tensors[0].device, torch.bool)]
    return tensors[0] if tensors else None


def by_model_calls(evaluate: Callable[[], Any], harms: Harms, _: str) -> None:
    """From the model's own output at each call, which stands in for what is made of it."""

    def then_backward(module: nn.Module, call: Callable[[], Any], kwargs: Any) -> Any:
        result = call()
        output = _main_output(result, kwargs.get("attention_mask"))
        if output is None:
            return result

        harms.go_backward(output)
        return internals.tree_map_only(Tensor, Tensor.detach, result)

    with _around_models(then_backward):
        evaluate()
