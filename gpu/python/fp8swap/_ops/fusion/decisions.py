"""Remembers what was decided for some operands, so that later calls skip the checks."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import torch

from ..._runtime.guards import guard
from ..._runtime.layer import Layer
from ..opaque import is_plain, is_traced
from .results import are_plain

Decision = TypeVar("Decision")

_MOST_KEPT = 16


class Decisions(Generic[Decision]):
    def __init__(self, decide: Callable[[Layer, Any], Decision]) -> None:
        """`decide` may go by the layer's recipe, the grad mode, and what the guards compare."""
        self._decide = decide
        self._kept: dict[Any, deque[Any]] = defaultdict(lambda: deque(maxlen=_MOST_KEPT))

    def find(self, layer: Layer, operands: Sequence[Any]) -> Decision | None:
        """None unless the operands are plain floating tensors, and nothing is tracing them."""
        if is_traced():
            return None

        kept = self._kept[layer.recipe.text, torch.is_grad_enabled(), len(operands)]
        for matches, decision in tuple(kept):  # another thread may add to it
            if matches(*operands):
                return decision

        if not are_plain(operands) or not is_plain(*operands):
            return None
        decision = self._decide(layer, operands)
        kept.appendleft((guard(*operands), decision))
        return decision
