"""What the user is told of a calibration: its data, what it missed, and what its scales clip."""

from collections.abc import Iterator
from typing import Any

from ...._calibration.gptq import Gptq
from .calibrator import Prepared

_MOST_NAMED = 5

Layer = dict[str, Any]  # as an evaluation reports it


def _some(names: list[str]) -> str:
    names = [name or "the model itself" for name in dict.fromkeys(names)]
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {more} more" * (more > 0)


def _unreached(prepared: Prepared, layers: list[Layer]) -> list[str]:
    names = []
    for each in (prepared.store.ranges[name] for name in prepared.recipes):
        names += [] if each.was_reached else [each.path]
        names += [f"{each.path} (expert {expert})" for expert in each.idle_experts]
    names += [layer["path"] for layer in layers if layer.get("uncalibrated")]
    return list(dict.fromkeys(names))


def _clipping(layer: Layer) -> tuple[int, int]:
    """The values that its static casts clipped, and all that they cast."""
    counted = [seen for role, seen in layer["tensors"].items() if role in layer.get("static", ())]
    return sum(seen["clipped"] for seen in counted), sum(seen["count"] for seen in counted)


def _limits(prepared: Prepared) -> Iterator[str]:
    ranges, recipes = prepared.store.ranges, prepared.recipes
    asking = [
        name for name, each in recipes.items() if each.fits_to_inputs or each.smooth is not None
    ]
    if weightless := [ranges[name].path for name in asking if not ranges[name].weight_count]:
        yield (
            "Fitting and smoothing act on the weight matrix of a linear layer or an expert. "
            f"Operations that have none were left as they are, in {_some(weightless)}."
        )

    fitted = [ranges[name] for name, each in recipes.items() if Gptq.is_needed(each, ranges[name])]
    if starved := [each.path for each in fitted if 0 < each.tokens < max(each.weights, default=0)]:
        yield (
            f"GPTQ had fewer tokens than input channels in {_some(starved)}, and may fit them too "
            "closely. Calibrate on more data."
        )

    norms = prepared.store.sharing.norms
    smoothed = [
        ranges[name].path
        for name, each in recipes.items()
        if each.smooth is not None and not each.smooths_all
    ]
    count = sum(path in norms for path in smoothed)
    if count < len(smoothed):
        yield (
            f"{f'{count} of {len(smoothed)} layers were' if count else 'Nothing was'} smoothed: "
            "a checkpoint can hold that only after a norm that feeds linear layers alone. "
            "To smooth every layer, add smooth_at=all to the recipe."
        )


def describe(
    prepared: Prepared, sites: list[dict[str, Any]], data: str
) -> tuple[dict[str, Any], list[str]]:
    """The answer's `calibration`, and notes. `sites` are the findings of an evaluation."""
    layers = [layer for site in sites for layer in site["layers"]]
    notes, unreached = [*prepared.notes, *_limits(prepared)], _unreached(prepared, layers)
    if unreached:
        notes.append(
            f"Calibration never reached {_some(unreached)}. Such weights are rounded to nearest, "
            "and such inputs take the other experts' scale, or else a dynamic one. "
            "Calibrate on more data."
        )

    clipped, count = (sum(_clipping(layer)[i] for layer in layers) for i in (0, 1))
    if clipped:
        worst = max(layers, key=lambda layer: _clipping(layer)[0])
        notes.append(
            f"Static scales clipped {clipped:,} of {count:,} values on the measured data, "
            f"{_clipping(worst)[0]:,} of them in {_some([worst['path']])}."
        )

    summary = {"data": data, "reused": not prepared.passes, "seconds": prepared.seconds}
    return summary | {"unreached": unreached, "clipped": clipped / max(count, 1)}, notes
