"""Answers the `estimate` request."""

import contextlib
import functools
import gc
import glob
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from ...._runtime.layer import Layer
from ...._runtime.models import models
from ...evaluation.current import Probe, evaluation
from ...evaluation.outputs import Outputs
from ...evaluation.request import Request
from ...faults import Outdated, Refusal
from .. import parts
from ..explaining import tokens
from ..explaining.profile import Decode
from . import passes
from .gradients import checkpointing, replacing, with_gradients
from .harms import Harms

Way = Callable[[Harms, str], None]  # runs the model, and goes backward from the named output

_CLOSER_DRAWS = 4  # of the probe, where only a few layers are wanted


@dataclass
class Task:
    """Among recipes, None stands for a layer's own."""

    request: Request
    recipes: list[str | None]  # for every layer that is on
    layers: dict[tuple[int, str], list[str | None]] | None = None  # or for these, by site and path
    explains: bool = False
    decode: Decode | None = None
    is_streamed: bool = False  # so that its blocks run again in the backward pass already

    def recipes_for(self, site: int, path: str) -> list[str | None]:
        return self.recipes if self.layers is None else self.layers.get((site, path), [])

    def other_requests(self) -> list[Request]:
        """Selections that need all the calibrated values that these recipes do."""
        if self.layers is None:
            sites = self.request.recipes
            return [Request(dict.fromkeys(sites, recipe)) for recipe in self.recipes if recipe]

        return [
            Request({site: "none"}, [_rule_for(path, recipe)])
            for (site, path), recipes in self.layers.items()
            for recipe in filter(None, recipes)
        ]


def _rule_for(path: str, recipe: str) -> dict[str, Any]:
    return {"glob": glob.escape(path) or "*", "recipe": recipe, "site": None, "ignore_case": False}


def refusal(reason: str) -> dict[str, Any]:
    return {"measure": "", "output": "", "estimates": [], "refusal": reason}


def _target(baseline: Outputs) -> tuple[str, str] | None:
    """The output whose change is predicted, and the measure of that change."""
    floating = {name: x for name, x in baseline.tensors.items() if x.is_floating_point()}
    if "logits" in floating and floating["logits"].size(-1) > 1:
        return "logits", "kl"
    return (next(iter(floating)), "squared_error") if floating else None


def _reason(error: Exception) -> str:
    if isinstance(error, passes.NoGradient | Refusal):
        return str(error).rstrip(".")
    if isinstance(error, torch.cuda.OutOfMemoryError):
        return "the backward pass does not fit the GPU; smaller batches or shorter samples might"
    message = str(error).partition("\n")[0]
    return f"with gradients on, the evaluator raised {type(error).__name__}: {message}"


def _estimate_by(way: Way, task: Task, name: str, measure: str) -> list[dict[str, Any]]:
    @functools.cache
    def trials(layer: Layer) -> list[Layer]:
        assert isinstance(layer, Probe)
        recipes = task.recipes_for(layer.site.number, layer.path or "")
        return [layer if recipe is None else layer.with_recipe(recipe) for recipe in recipes]

    harms = Harms(trials, measure == "kl", task.explains, _CLOSER_DRAWS if task.layers else 1)
    evaluation.begin(task.request, harms)
    try:
        with with_gradients(models()), tokens.following(models() if task.explains else []):
            way(harms, name)
    finally:
        evaluation.observer = None

    found = []
    for layer, (harm, error) in reversed(harms.results().items()):
        assert isinstance(layer, Probe)
        found.append(
            {"site": layer.site.number, "path": layer.path or "", "harm": harm, "error": error}
        )
        if task.layers is not None:
            found[-1]["recipes"] = task.recipes_for(layer.site.number, layer.path or "")[1:]
        if layer in harms.explanations:
            found[-1]["explanation"] = harms.explanations[layer].report(task.decode)
    return found


def _in_any_memory(
    attempt: Callable[[], list[dict[str, Any]]], is_streamed: bool
) -> list[dict[str, Any]]:
    if is_streamed:
        return attempt()
    with contextlib.suppress(torch.cuda.OutOfMemoryError):
        return attempt()

    evaluation.begin(Request())  # which lets go of the rounded weights
    gc.collect()
    with replacing(evaluation.weight_cache, "is_on", False), checkpointing(parts.blocks()):
        return attempt()


def estimate(ways: list[Way], task: Task, baseline: Outputs) -> dict[str, Any]:
    if (target := _target(baseline)) is None:
        return refusal("the evaluator returns no floating tensor")

    (name, measure), reason = target, "no selected site leads to the model's output"
    for way in ways:
        try:
            found = _in_any_memory(
                functools.partial(_estimate_by, way, task, *target), task.is_streamed
            )
        except Outdated:
            raise
        except Exception as error:
            reason = _reason(error)
            continue

        if found:
            return {"measure": measure, "output": name, "estimates": found, "refusal": ""}
    return refusal(reason)
