"""The verdict on two sets of loss curves."""

import math
from collections import Counter

import pytest
import torch

from fp8swap.worker.evaluation.curves import describe, judge

STEPS = torch.arange(200)
FALL = 2 + 2 * (-STEPS / 30).exp()


def runs(seeds, spread, shift=0.0):
    """Pairs share their batches' noise. Then each run drifts by `spread`, as chaos makes it."""
    shared = FALL + 0.05 * torch.randn(seeds, len(STEPS)) + 0.03 * torch.randn(seeds, 1)
    before, after = (shared + spread * torch.randn(seeds, 1) * STEPS / 180 for _ in range(2))
    return before.tolist(), (after + shift).tolist()


def verdicts(*arguments):
    return Counter(judge(*runs(*arguments)).verdict for _ in range(300))


@pytest.mark.parametrize("seeds", [1, 2, 3, 8])
@pytest.mark.parametrize("spread", [0.003, 0.015, 0.05])
def test_noise_is_rarely_called_a_difference(seeds, spread):
    found = verdicts(seeds, spread)
    assert found["worse"] + found["better"] <= 0.07 * found.total()
    assert not any(judge(*runs(seeds, spread)).spike_at for _ in range(50))


def test_a_real_difference_is_found_and_never_called_a_match():
    assert verdicts(5, 0.01, 0.06)["worse"] > 280
    assert verdicts(5, 0.01, -0.06)["better"] > 280
    assert verdicts(5, 0.003)["matches"] > 280
    assert verdicts(1, 0.01, 0.06)["matches"] < 3


def test_one_lucky_seed_is_no_win():
    found = judge([FALL.tolist()], [(FALL - 0.044 * STEPS / 199).tolist()])
    assert (found.verdict, found.parts_at, found.seeds_needed) == ("unsettled", None, 3)


def test_it_names_the_step_at_which_the_curves_part():
    assert judge(*runs(3, 0.001, 0.5 * (STEPS >= 120))).parts_at == 121
    assert judge(*runs(1, 0.001, 0.5 * (STEPS >= 120))).parts_at == 121


def test_the_seeds_that_it_asks_for_mostly_settle_it():
    first = [judge(*runs(3, 0.01)) for _ in range(100)]
    again = [judge(*runs(each.seeds_needed, 0.01)).verdict for each in first if each.seeds_needed]
    assert len(again) > 30 and again.count("matches") > len(again) / 2


def test_a_run_that_dies_is_worse_from_there():
    found, _ = describe([FALL.tolist()], [[*FALL[:49].tolist(), math.nan]])
    assert (found["verdict"], found["parts_at"], found["steps"]) == ("worse", 50, 200)
    assert found["patched"][0][-1] is None


def test_a_baseline_that_dies_or_seeds_that_change_nothing_settle_nothing():
    dead = [*FALL[:49].tolist(), *[math.nan] * 151]
    found, notes = describe([dead], [dead])
    assert found["verdict"] == "unsettled" and "baseline's own loss" in notes[0]

    found, notes = describe([FALL.tolist()] * 5, [(FALL + 0.05).tolist()] * 5)
    assert (found["verdict"], found["seeds"]) == ("unsettled", 1) and "only 1" in notes[0]
