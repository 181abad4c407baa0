"""Answers the `estimate` request."""

import contextlib
import functools
import gc
from collections.abc import Callable
from typing import Any

import torch

from ...._runtime.layer import Layer
from ...._runtime.models import models
from ...evaluation.current import Probe, evaluation
from ...evaluation.outputs import Outputs
from ...evaluation.request import Request
from .. import parts
from . import passes
from .gradients import checkpointing, replacing, with_gradients
from .harms import Harms

Way = Callable[[Harms, str], None]  # runs the model, and goes backward from the named output


def refusal(reason: str) -> dict[str, Any]:
    return {"measure": "", "output": "", "estimates": [], "refusal": reason}


def _target(baseline: Outputs) -> tuple[str, str] | None:
    """The output whose change is predicted, and the measure of that change."""
    floating = {name: x for name, x in baseline.tensors.items() if x.is_floating_point()}
    if "logits" in floating and floating["logits"].size(-1) > 1:
        return "logits", "kl"
    return (next(iter(floating)), "squared_error") if floating else None


def _reason(error: Exception) -> str:
    if isinstance(error, passes.NoGradient):
        return str(error)
    if isinstance(error, torch.cuda.OutOfMemoryError):
        return "the backward pass does not fit the GPU; smaller batches or shorter samples might"
    message = str(error).partition("\n")[0]
    return f"with gradients on, the evaluator raised {type(error).__name__}: {message}"


def _estimate_by(
    way: Way, request: Request, recipes: list[str | None], name: str, measure: str
) -> list[dict[str, Any]]:
    @functools.cache
    def trials(layer: Layer) -> list[Layer]:
        assert isinstance(layer, Probe)
        return [layer if recipe is None else layer.with_recipe(recipe) for recipe in recipes]

    harms = Harms(trials, measure == "kl")
    evaluation.begin(request, harms)
    try:
        with with_gradients(models()):
            way(harms, name)
    finally:
        evaluation.observer = None

    return [
        {"site": layer.site.number, "path": layer.path or "", "harm": harm, "error": error}
        for layer, (harm, error) in reversed(harms.results().items())
        if isinstance(layer, Probe)
    ]


def _in_any_memory(attempt: Callable[[], list[dict[str, Any]]]) -> list[dict[str, Any]]:
    with contextlib.suppress(torch.cuda.OutOfMemoryError):
        return attempt()

    evaluation.begin(Request())  # which lets go of the rounded weights
    gc.collect()
    with replacing(evaluation.weight_cache, "is_on", False), checkpointing(parts.blocks()):
        return attempt()


def estimate(
    ways: list[Way], request: Request, recipes: list[str | None], baseline: Outputs
) -> dict[str, Any]:
    """A recipe that is None stands for each layer's own."""
    if (target := _target(baseline)) is None:
        return refusal("the evaluator returns no floating tensor")

    (name, measure), reason = target, "no selected site leads to the model's output"
    for way in ways:
        try:
            found = _in_any_memory(functools.partial(_estimate_by, way, request, recipes, *target))
        except Exception as error:
            reason = _reason(error)
            continue

        if found:
            return {"measure": measure, "output": name, "estimates": found, "refusal": ""}
    return refusal(reason)
