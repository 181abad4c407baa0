"""Static scales that ranges cannot give: those of rotated tensors, and of gradients."""

from typing import Any

from torch import Tensor

from .._emu import launch
from .._emu.amax import merged_amax
from .._emu.launch import Kind, Piece
from .._emu.native import Operation, Role
from .._emu.recipe import Recipe
from .._emu.statistics import Statistics
from .._ops.calls import Call
from .._runtime.layer import Layer
from .._runtime.state import State
from .._runtime.values import LayerValues
from .deriving import roles_to_measure
from .method import Fitting, Method
from .ranges import Ranges


class _Measuring(State):
    """Records the amax of each tensor that it is asked to cast, and rounds nothing."""

    def __init__(self, recipe: Recipe, values: LayerValues) -> None:
        super().__init__(recipe, "", values)
        self.is_fixed, self.roles = False, roles_to_measure(recipe)
        self.amaxes: dict[str, Tensor] = {}

    def cast(
        self, x: Tensor, kind: Kind, counter: Statistics | None, piece: Piece | None
    ) -> Tensor:
        if kind.role in self.roles and kind.operation < Operation.DECODE:
            smoothed, name = self.smoothed(x, kind).nan_to_num(0.0, 0.0, 0.0), Role.NAMES[kind.role]
            self.amaxes[name] = merged_amax(
                self.amaxes.get(name), self.measure(smoothed, kind, piece)
            )

        if kind.operation == Operation.QUANTIZE or not self.recipe.rotates[kind.role]:
            return x.to(kind.dtype or x.dtype, copy=True)
        operation = max(kind.operation, Operation.ROTATE)
        return launch.cast_values(x, kind._replace(operation=operation))


class MeasuredScales(Method):
    def __init__(self) -> None:
        self._measuring: dict[Fitting, tuple[Layer, _Measuring]] = {}

    @classmethod
    def is_needed(cls, recipe: Recipe, ranges: Ranges | None) -> bool:
        return ranges is not None and bool(roles_to_measure(recipe))

    def see(self, layer: Fitting, call: Call) -> Any:
        if layer not in self._measuring:
            runner = Layer(f"{layer.recipe.text},accum=fp32", values=layer.values)
            runner.use_state(state := _Measuring(runner.recipe, layer.values))
            self._measuring[layer] = runner, state

        runner, state = self._measuring[layer]
        result = call.run(runner)

        # The plain result goes on, so that no layer's values depend on which others are measured.
        must_go_on = max(state.roles) >= Role.GRADIENT or call.form.changes_first(call.function)
        return result if must_go_on else None

    def finish(self, layer: Fitting) -> None:
        values, measured = layer.values, self._measuring.pop(layer)[1].amaxes
        if values.samples is not None and len(values.samples) > 1:
            measured.pop("b", None)  # each of several weights keeps its own
        values.amaxes |= {name: amax.cpu() for name, amax in measured.items()}
