"""Holds each product of training against the unrounded one, in some of the steps."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ...._emu.native import Role
from ...._ops.calls import Call
from ...._runtime.layer import Layer
from ...evaluation.current import Probe, evaluation
from ...evaluation.observer import Observer, Spell
from ...evaluation.request import Findings

_PRODUCTS = {
    (Role.FACTOR_A, Role.FACTOR_B): "fprop",
    (Role.GRADIENT, Role.FACTOR_B): "dgrad",
    (Role.GRADIENT, Role.FACTOR_A): "wgrad",
}
_MOST_ROWS = 512  # of a result, that are computed again without rounding
_LEAST_STRIDE = 25


def is_sampled(step: int) -> bool:
    """Steps count from 1. The longer the run, the further apart: eight to a doubling."""
    stride = _LEAST_STRIDE << max((step // (8 * _LEAST_STRIDE)).bit_length() - 1, 0)
    return step in (1, 5) or step % stride == 0


def _compare(result: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """Sums of true * true, error * error, error * true, and the square of a common offset.

    That is what the rows' errors share beyond chance: the mean product of two different rows.
    """
    stride = -(-a.size(1) // _MOST_ROWS) | 1  # odd, so as not to keep to one place in a sequence
    true = torch.bmm(a[:, ::stride].to(result.dtype), b.mT.to(result.dtype)).double()
    error = result[:, ::stride].double() - true
    shared, true, error = error.sum(1).flatten(), true.flatten(), error.flatten()

    errors, others = error @ error, max(-(-a.size(1) // stride) - 1, 1)
    return torch.stack([true @ true, errors, error @ true, (shared @ shared - errors) / others])


def _figures(sums: list[float]) -> dict[str, float | None]:
    """The bias is the error that no mean removes: a change of size, and the common offset."""
    squares, errors, along, offset, *tallies = sums
    squares, factors = squares or math.nan, [tallies[:3], tallies[3:]]
    error = math.sqrt(errors / squares)
    figures = {
        "error": error,
        "bias": min(math.hypot(along / squares, math.sqrt(max(offset, 0) / squares)), error),
        "clipped": max(clipped / max(count, 1) for count, clipped, _ in factors),
        "flushed": max(flushed / max(count, 1) for count, _, flushed in factors),
    }
    return {name: float(f"{x:.4g}") if math.isfinite(x) else None for name, x in figures.items()}


class Audit(Observer):
    """Casts are counted only in those steps too, so the others run at full speed."""

    def __init__(self) -> None:
        self.step = 1
        self.forget()

    def forget(self) -> None:
        self._sums: dict[tuple[Probe, str], Tensor] = {}

    def __call__(self, call: Call) -> Any:
        probe = call.layer
        assert isinstance(probe, Probe)
        if is_sampled(self.step):
            probe.audit = self._see_product
            probe.collect_into(probe.statistics)
        return call.run(probe)

    @torch.no_grad()
    def _see_product(
        self,
        probe: Layer,
        a: Tensor,
        b: Tensor,
        roles: tuple[int, int],
        compute: Callable[[], Tensor],
    ) -> Tensor:
        assert isinstance(probe, Probe)
        if roles not in _PRODUCTS or not a.numel():
            return compute()

        counters = [probe.statistics[role].tallies(a.device) for role in roles]
        before, result = torch.cat(counters), compute()
        sums = torch.cat([_compare(result, a, b), torch.cat(counters) - before])
        key = probe, _PRODUCTS[roles]
        self._sums[key] = sums + self._sums[key].to(a.device) if key in self._sums else sums
        return result

    def finish_step(self) -> None:
        if is_sampled(self.step):
            self._record()
            for probe in evaluation.called:
                probe.audit = None
                probe.collect_into(None)
        self.step += 1

    def _record(self) -> None:
        samples: dict[Probe, dict[str, Any]] = defaultdict(lambda: {"step": self.step})
        for (probe, product), sums in self._sums.items():
            samples[probe][product] = _figures(sums.tolist())
        for place, (probe, sample) in enumerate(samples.items()):
            if "dgrad" in sample:  # the share of the layers that its error goes on to
                sample["dgrad"]["reach"] = round(place / len(samples), 2)
            probe.measured.setdefault("products", []).append(sample)
        self._sums.clear()
        self._note_lags()

    @staticmethod
    def _note_lags() -> None:
        """A history holds the steps between the samples too."""
        for probe in evaluation.called:
            for role, history in probe.state.histories.items() if probe.state else ():
                if lag := float(f"{history.worst_lag():.4g}"):
                    lags, name = probe.measured.setdefault("lags", {}), Role.NAMES[role]
                    lags[name] = max(lags.get(name, 0.0), lag)

    def report(self, found: Findings, spell: Spell) -> None:
        self._note_lags()
