"""Delayed scaling, as TransformerEngine defines it: a step's scale comes from earlier steps."""

import bisect
import math
from collections import deque
from collections.abc import Callable

import torch
from torch import Tensor

from .._emu import noise
from .._emu.formats import finfo
from .._emu.native import Role
from .._emu.recipe import Recipe
from .clock import clock

_REMEMBERED_STEPS = 4096  # between a forward call of a layer and its backward pass


class History:
    """The amaxes of one tensor of one layer. All stays on the device, and changes in place.

    In the forward pass, each call of the layer is a step. The backward pass casts that tensor again
    with the scale of that step. For a gradient, each backward pass is a step.
    """

    def __init__(self, recipe: Recipe, role: int) -> None:
        self._length, self._is_gradient = int(recipe.get("history", role)), role >= Role.GRADIENT
        self._margin = 2.0 ** int(recipe.get("margin", role))
        self._first = finfo(recipe.get("format", role)).max / self._margin  # a scale of 1
        self._window: Tensor | None = None  # the newest step first
        self._rewinds, self._backward_pass = noise.count_rewinds(), -1

    def _fits(self, seen: Tensor) -> bool:
        if self._window is None or self._rewinds != noise.count_rewinds():
            return False
        return (self._amax.shape, self._amax.device) == (seen.shape, seen.device)

    def _start(self, seen: Tensor, resumes: bool) -> None:
        """A run that resumes has lost its history, and its own amax is the best that is known."""
        self._rewinds = noise.count_rewinds()
        self._steps: deque[tuple[int, int]] = deque(maxlen=_REMEMBERED_STEPS)  # time, row of _used
        with torch.inference_mode(False):  # or a later step outside that mode could not write
            self._window = seen.new_zeros(self._length, *seen.shape)
            self._used = seen.new_empty(1 if self._is_gradient else _REMEMBERED_STEPS, *seen.shape)
            self._amax = seen.new_full(seen.shape, self._first)
        if resumes:
            self._take(seen)

    def _take(self, peak: Tensor) -> None:
        """One that is zero or not finite leaves the scale as it was."""
        torch.where(peak.nan_to_num(0.0, 0.0) > 0, peak, self._amax, out=self._amax)

    def _advance(self, window: Tensor, seen: Tensor) -> None:
        self._take(window.amax(0))
        window.copy_(torch.cat([seen.nan_to_num(0.0, math.inf)[None], window[:-1]]))

        if not self._is_gradient:
            self._row = (self._steps[-1][1] + 1) % _REMEMBERED_STEPS if self._steps else 0
            self._steps.append((clock.tick(), self._row))
            self._used[self._row] = self._amax

    def _replay(self, is_same_step: bool) -> Tensor:
        """The amax of the step that is being repeated. Where that is not known, the latest."""
        time = clock.replayed_time()
        if time is None or not self._steps:
            return self._amax

        if not is_same_step:
            place = min(bisect.bisect_left(self._steps, (time, 0)), len(self._steps) - 1)
            time, self._row = self._steps[place]
            clock.pass_step(time)
        return self._used[self._row]

    def amax_for(self, measure: Callable[[], Tensor], is_same_step: bool, resumes: bool) -> Tensor:
        """The amax to cast with. `measure` gives the tensor's own, which is recorded."""
        backward_pass = torch._C._current_graph_task_id()
        if backward_pass != -1 and not self._is_gradient and self._window is not None:
            return self._replay(is_same_step)

        is_same_pass = backward_pass != -1 and backward_pass == self._backward_pass
        if is_same_pass and clock.is_gradient_measured:
            return self._amax

        seen = measure()
        if not self._fits(seen):
            self._start(seen, resumes)

        assert self._window is not None
        if is_same_step or is_same_pass:
            torch.fmax(self._window[0], seen, out=self._window[0])
        else:
            self._advance(self._window, seen)
        self._backward_pass = backward_pass
        return self._amax

    def worst_lag(self) -> float:
        """By how much a step that is still in the history outgrew the amax that it was cast by."""
        if self._window is None or self._length < 2:
            return 0.0
        oldest_first = self._window.flip(0)
        used = oldest_first.cummax(0).values[:-1] * self._margin
        return float((oldest_first[1:] / used).nan_to_num(0.0, 0.0).max())
