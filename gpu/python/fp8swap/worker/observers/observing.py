"""Gives an evaluation the observer that its request asks for."""

import contextlib
from typing import Any

import torch
from torch import Tensor

from ..._ops.calls import Call
from ..._runtime.weights import parameter_behind
from .. import internals
from ..digests import Digest
from ..evaluation.current import Probe, evaluation, open_store
from ..evaluation.observer import Observer, Spell, is_routine, without_compiler
from ..evaluation.request import Findings, Request
from .calibrating.passes import Pass
from .flops.measuring import Measurement
from .training.audit import Audit


def _is_spoilt(x: Any, by_infinity: bool) -> bool:
    return isinstance(x, Tensor) and bool((~x.isfinite() if by_infinity else x.isnan()).any())


class _FirstNan(Observer):
    _culprit: tuple[int, str] | None = None

    def __call__(self, call: Call) -> Any:
        probe = call.layer
        assert isinstance(probe, Probe)
        if self._culprit or probe.recipe.is_off:
            return call.run(probe)

        overflows = any(probe.recipe.get("overflow", role) == "ieee" for role in call.form.roles)
        was_sound = not any(_is_spoilt(x, overflows) for x in call.operands)
        result = call.run(probe)
        if was_sound and _is_spoilt(result, overflows):
            self._culprit = probe.site.number, probe.path or ""
        return result

    def report(self, found: Findings, spell: Spell) -> None:
        found.culprit = self._culprit


class _Digester(Observer):
    watching = staticmethod(without_compiler)

    def __init__(self) -> None:
        self.forget()

    def __call__(self, call: Call) -> Any:
        self._digest.add(call.operands)
        return call.run(call.layer)

    def forget(self) -> None:
        self._digest = Digest()

    def report(self, found: Findings, spell: Spell) -> None:
        found.operands = self._digest.value()


class _WeightWatcher(Observer):
    """So that the first run with emulation can already keep its rounded weights."""

    def __call__(self, call: Call) -> Any:
        weight = parameter_behind(call.operands[-1])
        is_watched = type(weight) is torch.nn.Parameter and not is_routine.get()
        if weight is not None and is_watched and not internals.tracing_state():
            evaluation.weight_cache.is_steady(weight)
        return call.run(call.layer)


def _observer(request: Request) -> Observer | None:
    if (calibration := request.calibration) and calibration.is_pass:
        store = open_store(calibration)
        store.refresh()
        return Pass(store, calibration)
    if request.count_flops:
        return Measurement(request.digest_operands)
    if request.digest_operands:
        return _Digester()
    if request.find_first_nan:
        return _FirstNan()
    if request.trains and request.collect_statistics:
        return Audit()
    return _WeightWatcher() if request.watch_weights else None


def following(request: Request) -> contextlib.AbstractContextManager[Any]:
    """Begins an evaluation. The model is to run inside what this returns."""
    observer = _observer(request)
    evaluation.begin(request, observer)
    return observer.watching() if observer else contextlib.nullcontext()
