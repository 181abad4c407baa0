"""Carries out an evaluation's request in this process."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn.modules.module import register_module_forward_hook

from ..._ops.calls import Call
from ..._runtime.weights import parameter_behind
from ..digests import Digest
from ..evaluation.current import Probe, evaluation, open_store
from ..evaluation.report import report_sites, report_warnings
from ..evaluation.request import Findings, Request
from ..evaluation.weight_cache import weight_cache
from ..faults import Refusal
from . import origins
from .calibrating.passes import FittingPass, Pass, RangePass
from .flops.measuring import Measurement
from .parts import describe_models


def _is_spoilt(x: Any, by_infinity: bool) -> bool:
    return isinstance(x, Tensor) and bool((~x.isfinite() if by_infinity else x.isnan()).any())


class _FirstNan:
    def __init__(self) -> None:
        self.culprit: tuple[int, str] | None = None

    def __call__(self, call: Call) -> Any:
        probe = call.layer
        assert isinstance(probe, Probe)
        if self.culprit or probe.recipe.is_off:
            return call.run(probe)

        overflows = any(probe.recipe.get("overflow", role) == "ieee" for role in call.form.roles)
        was_sound = not any(_is_spoilt(x, overflows) for x in call.operands)
        result = call.run(probe)
        if was_sound and _is_spoilt(result, overflows):
            self.culprit = probe.site.number, probe.path or ""
        return result


class _Digester:
    def __init__(self) -> None:
        self.digest = Digest()

    def __call__(self, call: Call) -> Any:
        self.digest.add(call.operands)
        return call.run(call.layer)


def _watch_weight(call: Call) -> Any:
    """So that the first run with emulation can already keep its rounded weights."""
    weight = parameter_behind(call.operands[-1])
    if type(weight) is torch.nn.Parameter and not torch._C._get_tracing_state():
        weight_cache.is_steady(weight)
    return call.run(call.layer)


def _observer(request: Request) -> Any:
    if (calibration := request.calibration) and calibration.is_pass:
        store = open_store(calibration)
        store.refresh()
        return (FittingPass if calibration.to_fit else RangePass)(store, calibration)
    if request.count_flops:
        return Measurement(request.digest_operands)
    if request.digest_operands:
        return _Digester()
    if request.find_first_nan:
        return _FirstNan()
    return _watch_weight if request.watch_weights else None


def _may_compile(observer: Any) -> bool:
    """Importing the compiler takes seconds. A measurement repeats a run that would have done so."""
    has_compiler = "torch._dynamo" in sys.modules
    is_calibrating = isinstance(observer, Pass | _Digester)
    return is_calibrating or (isinstance(observer, Measurement) and has_compiler)


@contextlib.contextmanager
def following(request: Request) -> Iterator[None]:
    observer = _observer(request)
    evaluation.begin(request, observer)

    with contextlib.ExitStack() as stack:
        # Compiled code cannot be observed, and fails where it insists on a whole graph.
        if _may_compile(observer) and hasattr(torch.compiler, "set_stance"):
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        if isinstance(observer, Measurement):
            stack.enter_context(observer.meter)
            stack.enter_context(register_module_forward_hook(observer.meter.flow.see_module))
        yield


def conclude() -> None:
    """At the end of a run. A pass over the calibration data then stores what it found."""
    observer = evaluation.observer
    if isinstance(observer, Pass):
        evaluation.observer = None
        try:
            observer.conclude()
        except OSError as error:
            raise Refusal(
                f"Cannot store the calibrated values: {error}. "
                "Free some space, or set XDG_CACHE_HOME to another disk."
            ) from None


def forget() -> None:
    """For a forked process, whose parent reports what came before."""
    evaluation.forget()
    if isinstance(evaluation.observer, Measurement):
        evaluation.observer.forget()
    elif isinstance(evaluation.observer, Pass | _Digester):
        evaluation.observer = _observer(evaluation.request)


def findings(spell: Callable[[str], str] = str) -> Findings:
    """Of the evaluation that is under way, or was last. `spell` gives a file its reported path."""
    found, observer = Findings(), evaluation.observer
    if isinstance(observer, Measurement):
        found.unreached = observer.conclude()
        found.flops, found.uncounted = observer.meter.total, list(observer.meter.uncounted)
        found.model, found.building = describe_models(), origins.describe_building(spell)
        found.files = origins.describe_files(
            list(observer.meter.unreached_stacks.values()),
            observer.meter.has_unreached_layers,
            spell,
        )
        found.operands = observer.meter.digest.value() if observer.meter.digest else 0
    elif isinstance(observer, _Digester):
        found.operands = observer.digest.value()
    elif isinstance(observer, _FirstNan):
        found.culprit = observer.culprit

    found.sites = report_sites()
    found.notes = list(dict.fromkeys([*evaluation.notes, *report_warnings()]))
    return found
