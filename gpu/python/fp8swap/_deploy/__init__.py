"""Puts a plan to use: on a loaded model, and frozen into FP8. Importing it imports no PyTorch."""

import os
from collections.abc import Callable

from .._runtime.scopes import Model
from .._runtime.switch import ENABLED


def apply(model: Model, plan_path: str | os.PathLike[str]) -> Model:
    """Makes the layers of a loaded model emulate as a saved plan says, and returns the model.

    Its source need not be patched. A site that only the patch can reach is refused by name, and
    the model is then left as it was.
    """
    if ENABLED:
        from .applying import apply_plan

        apply_plan(model, plan_path)
    return model


def freeze(
    model: Model, example: Callable[[Model], object] | None = None, *, fast_accum: bool = False
) -> Model:
    """Stores the weights of the model's swapped layers as FP8, and returns the model.

    They then run on tensor cores, or emulated where there are none. A warning names the layers that
    cannot be frozen, which keep their emulation.

    Weights that the model's own code multiplies, as in `x @ self.weight`, are found by running it
    once. `example` makes that call, as in `lambda model: model(x)`. Hugging Face's language models
    do not need it.

    `fast_accum` turns on the tensor cores' fast mode, for recipes that name no `accum=`.
    """
    if ENABLED:
        from .freezing.converting import freeze_model

        freeze_model(model, example, fast_accum)
    return model
