"""Whether a training run's loss is worse than the baseline's. docs/training.md has the rules."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..._evaluation import intervals

Curves = list[list[float]]  # a loss for each seed and step

_FINAL_SHARE = 5  # the final loss is the mean over one in so many of the steps: the last
_SMOOTHING_SHARE = 20
_MARGIN = 0.01  # of the final loss
_LEAST_MARGIN = 0.001  # of the loss's fall, where it ends near 0
_GROSS = 0.1  # of either: more than seeds differ by
_SPIKE = 20  # times the usual change of the difference in one step
_FIRST_SEEDS = 3
_MOST_SEEDS = 100


def _smoothed(x: Tensor, width: int) -> Tensor:
    """The mean of each step and those before it."""
    return pad(x, (width - 1, 0), value=math.nan).unfold(-1, width, 1).nanmean(-1)


def _paired(baseline: Curves, patched: Curves) -> tuple[Tensor, Tensor]:
    """NaN where the baseline has no number. Where only the other has none, it is infinite."""
    pairs = []
    for before, after in zip(baseline, patched, strict=True):
        has_died = not after or not math.isfinite(after[-1])
        pairs.append((before, after + [math.nan] * len(before) * has_died))

    # Seeds that changed nothing are no more evidence than one.
    distinct = {repr(pair): pair for pair in pairs}.values()
    steps = min(len(curve) for pair in distinct for curve in pair)
    both = torch.tensor(
        [[curve[:steps] for curve in pair] for pair in distinct], dtype=torch.float64
    )
    old, new = both[:, 0], both[:, 1].nan_to_num(math.inf, math.inf, math.inf)
    return old.where(old.isfinite(), math.nan), new.where(old.isfinite(), math.nan)


@dataclass
class Judgement:
    baseline: float  # the final losses, as means over the seeds
    patched: float
    steps: int
    seeds: int
    margin: float
    interval: intervals.Interval | None
    verdict: str = "unsettled"
    parts_at: int | None = None
    spike_at: int | None = None
    first_share: float | None = None  # of a worse loss, before any update
    seeds_needed: int | None = None


def _parting_step(differences: Tensor, margin: float) -> int:
    """From which they stay above the margin, once smoothed."""
    width = max(len(differences) // _SMOOTHING_SHARE, 1)
    finite = differences.nan_to_num(0.0, 1e30, -1e30)
    excess = _smoothed(finite, width)[: -max(len(differences) // _FINAL_SHARE, 1) + 1 or None]
    within = (excess <= margin).nonzero()
    start = int(within[-1]) + 1 if len(within) else 0
    beyond = (finite[start:] > margin).nonzero()
    return start + (int(beyond[0]) if len(beyond) else 0) + 1


def _spiking_step(losses: Tensor, differences: Tensor, least: float) -> int | None:
    """The final loss would hide one bad step, from which a larger model might not recover."""
    jumps = differences.diff().nan_to_num(0.0)
    least = max(least, _SPIKE * float(jumps.abs().nanmedian()))
    spikes = (jumps > (_GROSS * losses[1:].abs()).clamp(min=least)).nonzero()
    return int(spikes[0]) + 2 if len(spikes) else None


def _seeds_to_settle(deltas: Tensor, margin: float) -> int:
    if len(deltas) == 1:
        return _FIRST_SEEDS
    size, spread = abs(float(deltas.mean())), float(deltas.std())
    room = size if size > margin else margin - size
    counts = range(len(deltas) + 1, _MOST_SEEDS)
    return next(
        (n for n in counts if intervals.student_t(n - 1) * spread < room * n**0.5), _MOST_SEEDS
    )


def judge(baseline: Curves, patched: Curves) -> Judgement:
    old, new = _paired(baseline, patched)
    seeds, steps = old.shape
    last = slice(-max(steps // _FINAL_SHARE, 1), None)
    differences, deltas = (new - old).nanmean(0), (new - old)[:, last].nanmean(1)

    final, delta = float(old[:, last].nanmean()), float(deltas.mean())
    fall = abs(float(old[:, 0].nanmean().nan_to_num(final)) - final)
    margin = max(_MARGIN * abs(final), _LEAST_MARGIN * fall)
    has_interval = seeds > 1 and math.isfinite(delta)
    interval = intervals.of_mean(deltas, torch.full((seeds,), 1 / seeds)) if has_interval else None
    found = Judgement(final, final + delta, steps, seeds, margin, interval)
    if math.isnan(delta):
        return found

    # A loss that jumps about by itself, as a GAN's does, needs more to be grossly worse.
    jitter = float((old[:, last] - final).square().nanmean().sqrt())
    is_gross = bool((deltas > max(_GROSS * abs(final), _GROSS * fall, 2 * jitter)).all())
    smoothed = _smoothed(differences, max(steps // _SMOOTHING_SHARE, 1)).nan_to_num(0.0)
    low, high = interval or (-float(smoothed.abs().max()), float(smoothed.abs().max()))

    if is_gross or math.isinf(delta) or (low > 0 and delta > margin):
        found.verdict, found.parts_at = "worse", _parting_step(differences, margin)
        found.interval = interval if low > 0 else None  # divergence is far from normal
        found.first_share = float((differences[0] / delta).nan_to_num(0.0).clamp(0, 1))
    elif high < 0 and delta < -margin:
        found.verdict, found.parts_at = "better", _parting_step(-differences, margin)
    elif -margin <= low and high <= margin:
        found.verdict = "matches"
    else:
        found.seeds_needed = _seeds_to_settle(deltas, margin)

    if found.verdict != "worse":
        found.spike_at = _spiking_step(old.nanmean(0), differences, max(10 * margin, 2 * jitter))
    return found


def sendable(curves: Curves, stride: int = 1) -> list[list[float | None]]:
    """JSON has no NaN. With a stride, each number is the mean of so many steps."""

    def mean(losses: list[float]) -> float | None:
        value = sum(losses) / len(losses)
        return float(f"{value:.7g}") if math.isfinite(value) else None

    return [[mean(c[at : at + stride]) for at in range(0, len(c), stride)] for c in curves]


def describe(baseline: Curves, patched: Curves) -> tuple[dict[str, Any], list[str]]:
    """As a result holds it, and its notes."""
    found, notes = judge(baseline, patched), []
    if math.isnan(found.baseline):
        notes.append("The baseline's own loss ends as NaN, so there is nothing to compare with.")
    if found.seeds < len(baseline):
        notes.append(
            f"Of {len(baseline)} seeds, only {found.seeds} gave different curves. The script takes "
            "its random numbers from a generator of its own, or takes none."
        )

    facts = {
        name: getattr(found, name)
        for name in ("steps", "verdict", "parts_at", "spike_at", "first_share", "seeds_needed")
    }
    curves = {"baseline": sendable(baseline), "patched": sendable(patched)}
    margin = found.margin if math.isfinite(found.margin) else None
    return {**facts, "seeds": found.seeds, "margin": margin, **curves}, notes
