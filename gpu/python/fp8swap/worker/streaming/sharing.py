"""Computes a block once for all the plans that have changed nothing up to its end."""

from typing import Any

from torch import Tensor

from ..._emu.recipe import parse
from ..._runtime.scopes import scope_of
from .. import internals
from ..evaluation.current import evaluation
from .steps import Step

_VALUES = Tensor, int, float, str, type(None)


def _copy(values: Any) -> Any:
    return internals.tree_map_only(Tensor, Tensor.clone, values)


def _is_same(a: Any, b: Any) -> bool:
    return type(a) is type(b) and bool(a.equal(b) if isinstance(a, Tensor) else a == b)


def _can_be_shared(step: Step) -> bool:
    """A block that is given a cache, a list or a dict may write to it."""
    assert step.block is not None
    has_room = any(isinstance(x, dict | list) for x in (*step.args, *step.kwargs.values()))
    if has_room or not all(isinstance(x, _VALUES) for x in step.leaves()):
        return False

    scopes = [scope_of(part) for part in step.block.modules()]
    sites = evaluation.switches.values()
    return all(parse(site.recipe_in(scope)).is_off for site in sites for scope in scopes)


class PlainBlocks:
    """The plans' calls for one batch come in a row, so it keeps only the first of those."""

    def __init__(self) -> None:
        self._place: Any = None
        self._inputs: list[Any] = []
        self._output: Any = None

    def run(self, step: Step) -> Any:
        if not _can_be_shared(step):
            return step.run()

        inputs = step.leaves()
        if self._place == (step.block, step.batch, len(inputs)):
            return _copy(self._output) if all(map(_is_same, inputs, self._inputs)) else step.run()

        self._inputs, output = _copy(inputs), step.run()
        self._place, self._output = (step.block, step.batch, len(inputs)), _copy(output)
        return output
