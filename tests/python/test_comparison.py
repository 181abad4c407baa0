"""How outputs are compared, against SciPy and plain PyTorch."""

import io
import math

import pytest
import scipy.stats
import torch

from fp8swap import Samples
from fp8swap._evaluation import choices, predictions
from fp8swap._evaluation.texts import Texts
from fp8swap.worker.evaluation.comparison import compare, compare_texts
from fp8swap.worker.evaluation.outputs import Outputs, collect


def metrics(before, after):
    """Each row by its measure, with its numbers as numbers."""
    outputs = [x if isinstance(x, Outputs) else collect(x) for x in (before, after)]
    numbers = ("baseline", "patched", "low", "high")
    return {
        row["measure"] or row["output"]: row | {k: float(row[k]) for k in numbers if k in row}
        for row in compare(*outputs)
    }


def divergences(before, after):
    log_p, log_q = before.double().log_softmax(-1), after.double().log_softmax(-1)
    return (log_p.exp() * (log_p - log_q)).nan_to_num().sum(-1)


def test_one_logit_has_a_rank_correlation_and_no_kl():
    before = torch.randn(20, 1)
    after = (before + torch.randn(20, 1)).round()
    got = metrics({"logits": before}, {"logits": after})
    row = got["rank_correlation"]

    assert list(got) == ["rank_correlation", "relative_error"]
    assert row["patched"] == pytest.approx(scipy.stats.spearmanr(before, after).statistic)
    assert row["low"] < row["patched"] - 1 < row["high"] < 0
    assert (row["samples"], row["better"]) == (20, "higher")

    assert metrics({"logits": before}, {"logits": before * 0})["rank_correlation"]["patched"] == 0
    assert list(metrics({"logits": before[:1]}, {"logits": after[:1]})) == ["relative_error"]


@pytest.mark.parametrize(
    ("after", "share"),
    [([[1, 2, 50001], [4, 5, 6]], 5 / 6), ([[1, 2], [4, 9]], 3 / 6), ([[1, 2, 50000]], 3 / 6)],
)
def test_integers_are_compared_for_equality(after, share):
    got = metrics({"ids": torch.tensor([[1, 2, 50000], [4, 5, 6]])}, {"ids": torch.tensor(after)})
    assert list(got) == ["equal_share"]
    assert got["equal_share"]["patched"] == pytest.approx(share)


def test_the_interval_of_kl_is_taken_between_samples():
    before = torch.randn(9, 5, 7)
    after = before + 0.3 * torch.randn(9, 5, 7)
    want = scipy.stats.ttest_1samp(divergences(before, after).mean(1), 0).confidence_interval()
    row = metrics({"logits": before}, {"logits": after})["kl"]

    assert row["high"] == pytest.approx(want.high, rel=1e-3)
    assert want.low < row["low"] < row["patched"]
    assert row["samples"] == 9

    # That one sample changed shows that the model did, however wide the interval is.
    got = metrics({"logits": before}, {"logits": torch.cat([before[:8], -before[8:]])})
    assert got["kl"]["low"] > 0 > got["top1_agreement"]["high"]


def test_an_accuracy_that_did_not_change_is_still_uncertain():
    right, logits = Samples([True] * 6 + [False] * 2), torch.randn(8, 3)
    same = {"accuracy": right, "logits": logits}
    row = metrics(same, {"accuracy": right, "logits": logits + 1e-3})["accuracy"]
    most = scipy.stats.binomtest(0, 8).proportion_ci().high

    assert (row["low"], row["high"], row["samples"]) == pytest.approx((-most, most, 8))
    assert metrics(same, same)["accuracy"]["high"] == 0


def test_strings_are_compared_and_shown_side_by_side():
    before, after = collect(["café noir", "same", "ab"]), collect(["café\0", "same", "abc"])
    got = metrics(before, after)

    assert got["equal_share"]["patched"] == pytest.approx(1 / 3)
    assert got["first_difference"]["baseline"] == pytest.approx((9 + 4 + 2) / 3)
    assert got["first_difference"]["patched"] == pytest.approx((4 + 4 + 2) / 3)
    assert before.digest() != after.digest()

    shown = compare_texts(before, after)
    assert [row["first_difference"] for row in shown] == [5, -1, 2]
    assert (shown[0]["name"], shown[0]["patched"]) == ("text", "café\ufffd")
    assert math.isnan(metrics(before, "one")["equal_share"]["patched"])

    written = [Texts([text], ["Hi"], [ids]) for text, ids in (("abcd", [1, 2]), ("abce", [1, 3]))]
    assert metrics(*written)["first_difference"]["patched"] == 1


@pytest.mark.parametrize("noise", [0.003, 0.2, 3.0])
def test_kl_from_a_few_tokens_of_each_position_is_the_true_kl(noise, monkeypatch):
    monkeypatch.setattr(predictions, "_MOST_WHOLE_LOGITS", 20_000)
    monkeypatch.setattr(predictions, "_MOST_KEPT_TOKENS", 32 * 1200)
    monkeypatch.setattr(choices, "made", {})

    def gather(logits):
        found = predictions.Predictions("key", 1200)
        for sample in logits:
            found.add(sample)
        return collect({"logits": found})

    before = 2.5 * torch.randn(12, 100, 2000)
    before[..., :5] = -math.inf
    after = before + noise * torch.randn_like(before)
    baseline, file = gather(before), io.BytesIO()
    assert gather(before).digest() == baseline.digest()
    torch.save(vars(baseline), file)
    assert file.tell() < before.nbytes / 20

    # Another process has only the baseline's file.
    choices.made.clear()
    baseline = Outputs(**torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    got = metrics(baseline, gather(after))

    assert got["kl"]["patched"] == pytest.approx(divergences(before, after).mean().item(), rel=0.02)
    assert got["kl"]["samples"] == 12
    agreement = (before.argmax(-1) == after.argmax(-1)).double().mean().item()
    assert got["top1_agreement"]["patched"] == pytest.approx(agreement)
