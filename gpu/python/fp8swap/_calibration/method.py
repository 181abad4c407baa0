"""A calibration method that needs a pass over the data with the layer's own recipe."""

from dataclasses import dataclass
from typing import Any

from .._emu.recipe import Recipe
from .._ops.calls import Call
from .._runtime.values import LayerValues
from .ranges import Ranges


@dataclass(eq=False)
class Fitting:
    """One layer in such a pass. Its methods add to `values`, and only read the model."""

    recipe: Recipe
    values: LayerValues


class Method:
    """One object serves all the layers of a pass."""

    @classmethod
    def is_needed(cls, recipe: Recipe, ranges: Ranges | None) -> bool:
        """Without ranges: whether it can watch the very pass that records them."""
        raise NotImplementedError

    def bytes_for(self, call: Call) -> int:
        """The device memory that the layer of this call takes until the pass ends."""
        return 0

    def see(self, layer: Fitting, call: Call) -> Any:
        """Returns None, unless the model must go on with this result in place of the plain one."""
        raise NotImplementedError

    def finish(self, layer: Fitting) -> None:
        raise NotImplementedError
