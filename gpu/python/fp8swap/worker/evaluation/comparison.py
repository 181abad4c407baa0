"""How one evaluation's outputs differ from the baseline's."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from ..._evaluation import intervals, measures
from ..._evaluation.predictions import estimate_divergences
from ..._evaluation.texts import common_length
from .curves import judge
from .outputs import Outputs

Row = dict[str, Any]

_LOWER_IS_BETTER = ("kl", "kl_median", "kl_p99", "relative_error", "loss")
_MOST_TEXTS = 256
_MOST_PROMPT_CHARACTERS = 4000


def _row(output: str, measure: str, baseline: float, patched: float) -> Row:
    """Numbers travel as text, since JSON has no NaN."""
    row = {"output": output, "measure": measure}
    if measure:
        row["better"] = "lower" if measure in _LOWER_IS_BETTER else "higher"
    return row | {"baseline": repr(float(baseline)), "patched": repr(float(patched))}


def _ends(interval: intervals.Interval, least: float = -math.inf, most: float = math.inf) -> Row:
    """The interval of a delta that cannot be outside `least` to `most`."""
    low, high = (float(min(max(end, least), most)) for end in interval)
    return {"low": repr(low), "high": repr(high)}


def _even_counts(items: int, samples: int) -> Tensor:
    return torch.full((samples,), items // samples)


def _mean_row(output: str, measure: str, best: float, values: Tensor, counts: Tensor) -> Row:
    """The mean of `values`, which the baseline has at `best`.

    `counts` says how many belong to each sample. Values of one sample, such as a text's tokens,
    are not independent, so the interval comes from the spread between samples.
    """
    counts = counts[counts > 0]
    row = _row(output, measure, best, values.double().mean().item()) | {"samples": len(counts)}
    if len(counts) < 2:
        return row

    sums = torch.zeros(len(counts), dtype=torch.float64)
    sums.index_add_(0, torch.repeat_interleave(counts), values.double())
    differences, weights = sums / counts - best, counts.double() / counts.sum()
    if values.dtype == torch.bool and differences.eq(differences[0]).all():
        return row | _ends(intervals.of_share(differences, weights, len(values)), -1, 0)

    bounds = {"kl": (0, math.inf), "similarity": (-2, 0)}.get(measure, (-1, 0))
    return row | _ends(intervals.of_one_sign(differences, weights), *bounds)


def _compare_number(name: str, baseline: Outputs, patched: Outputs) -> Row:
    value = baseline.numbers[name]
    row = _row(name, "", value, patched.numbers.get(name, math.nan))
    before, after = baseline.samples.get(name), patched.samples.get(name)
    if before is None:
        return row

    count = len(before["values"])
    row |= {"better": before["better"] or "", "samples": count}
    if after is None or len(after["values"]) != count or count < 2:
        return row

    differences, weights = after["values"] - before["values"], before["weights"]
    both = torch.cat([before["values"], after["values"]])
    if before["exp"]:
        ends = torch.tensor(intervals.of_mean(differences, weights), dtype=torch.float64)
        return row | _ends(tuple((value * ends.expm1()).tolist()))
    if both.eq(0).logical_or(both.eq(1)).all():
        return row | _ends(intervals.of_share(differences, weights, count), -1, 1)
    return row | _ends(intervals.of_mean(differences, weights))


def _compare_integers(name: str, before: Tensor, after: Tensor | None) -> Row:
    """A place that only one of them has, as when generation ends early, is a difference."""
    if after is None or after.ndim != before.ndim:
        return _row(name, "equal_share", 1, math.nan)

    sizes = list(zip(before.shape, after.shape, strict=True))
    equal = torch.zeros([max(size) for size in sizes], dtype=torch.bool)
    if not equal.numel():
        return _row(name, "equal_share", 1, 1)

    shared = tuple(slice(min(size)) for size in sizes)
    equal[shared] = before[shared].cpu() == after[shared].cpu()
    counts = _even_counts(equal.numel(), len(equal))
    return _mean_row(name, "equal_share", 1, equal.flatten(), counts)


def _compare_order(name: str, before: Tensor, after: Tensor) -> Iterator[Row]:
    """Nothing, where the baseline's scores have no order to keep."""
    if measures.rank_correlation(before, before) != 1:
        return

    correlation, count = measures.rank_correlation(before, after), before.numel()
    row = _row(name, "rank_correlation", 1, correlation) | {"samples": count}
    if interval := intervals.of_rank_correlation(correlation, count):
        row |= _ends((interval[0] - 1, interval[1] - 1))
    yield row


def _divergences(name: str, baseline: Outputs, patched: Outputs) -> tuple[Tensor, Tensor]:
    """The KL at each position, and how many positions each sample has."""
    before, after = baseline.tensors[name], patched.tensors[name]
    summaries = [outputs.predictions.get(name, {}) for outputs in (baseline, patched)]
    if "tokens" in summaries[0]:
        assert torch.equal(*(summary["tokens"] for summary in summaries)), "other tokens were kept"
        divergences = estimate_divergences(*summaries)
    else:
        divergences = measures.divergences(before, after)

    if all(summaries):
        return divergences, summaries[0]["counts"]
    return divergences, _even_counts(len(divergences), len(before) if before.ndim > 1 else 1)


def _compare_distributions(name: str, baseline: Outputs, patched: Outputs) -> Iterator[Row]:
    divergences, counts = _divergences(name, baseline, patched)
    tops = [
        outputs.predictions[name]["top"]
        if name in outputs.predictions
        else outputs.tensors[name].argmax(-1).flatten().cpu()
        for outputs in (baseline, patched)
    ]
    yield _mean_row(name, "kl", 0, divergences, counts)
    yield _mean_row(name, "top1_agreement", 1, tops[0] == tops[1], counts)

    ordered = divergences.sort().values  # a NaN comes last
    for measure, share in (("kl_median", 0.5), ("kl_p99", 0.99)):
        yield _row(name, measure, 0, float(ordered[math.ceil(share * len(ordered)) - 1]))


def _compare_tensor(name: str, baseline: Outputs, patched: Outputs) -> Iterator[Row]:
    before, after = baseline.tensors[name], patched.tensors.get(name)
    if not before.is_floating_point() and not before.is_complex():
        yield _compare_integers(name, before, after)
        return
    if after is None or after.shape != before.shape:
        yield _row(name, "relative_error", 0, math.nan)
        return

    kind = name if before.numel() else ""
    if kind == "embeddings":
        cosines = measures.similarities(before, after)
        counts = _even_counts(len(cosines), len(before) if before.ndim > 1 else 1)
        yield _mean_row(name, "similarity", 1, cosines, counts)
    if kind == "scores" or (kind == "logits" and before.size(-1) == 1):
        yield from _compare_order(name, before, after)

    yield _row(name, "relative_error", 0, measures.relative_error(before, after))
    if kind == "logits" and before.size(-1) > 1:
        yield from _compare_distributions(name, baseline, patched)


def _compare_text(name: str, baseline: Outputs, patched: Outputs) -> Iterator[Row]:
    """A text that is the same has its first difference at its end."""
    unit = "tokens" if baseline.texts[name]["tokens"] else "values"
    before, after = baseline.texts[name][unit], patched.texts.get(name, {}).get(unit) or []
    lengths = torch.tensor([len(text) for text in before], dtype=torch.float64)
    if len(after) != len(before):
        yield _row(name, "equal_share", 1, math.nan)
        yield _row(name, "first_difference", lengths.mean().item(), math.nan)
        return

    pairs, counts = list(zip(before, after, strict=True)), torch.ones(len(before)).long()
    yield _mean_row(name, "equal_share", 1, torch.tensor([a == b for a, b in pairs]), counts)

    places = torch.tensor([common_length(*pair) for pair in pairs], dtype=torch.float64)
    row = _row(name, "first_difference", lengths.mean().item(), places.mean().item())
    if len(pairs) > 1:
        interval = intervals.of_one_sign(places - lengths, counts.double() / len(pairs))
        row |= _ends(interval, -lengths.mean().item(), 0)
    yield row | {"samples": len(pairs)}


def _compare_curves(baseline: Outputs, patched: Outputs) -> Row:
    found = judge(baseline.curves, patched.curves)
    row = _row("training", "loss", found.baseline, found.patched)
    return row | _ends(found.interval) if found.interval else row


def compare(baseline: Outputs, patched: Outputs) -> list[Row]:
    """One row for each metric."""
    rows = [_compare_curves(baseline, patched)] if baseline.curves else []
    rows += [_compare_number(name, baseline, patched) for name in baseline.numbers]
    for name in baseline.tensors:
        rows += _compare_tensor(name, baseline, patched)
    for name in baseline.texts:
        rows += _compare_text(name, baseline, patched)

    # Outputs that are the same bit for bit leave no doubt about a share.
    if all(row["baseline"] == row["patched"] for row in rows) and (
        patched is baseline or (baseline.tensors and patched.digest() == baseline.digest())
    ):
        rows = [row | _ends((0, 0)) if "low" in row else row for row in rows]
    return rows


def sendable_text(text: str) -> str:
    return text.encode(errors="replace").decode().replace("\0", "\N{REPLACEMENT CHARACTER}")


def compare_tokens(baseline: Outputs, patched: Outputs) -> list[list[Row]]:
    """The first samples, token by token. An infinite KL, or a NaN, is None."""
    shapes = [
        getattr(outputs.tensors.get("logits"), "shape", None) for outputs in (baseline, patched)
    ]
    if not baseline.excerpts or shapes[0] != shapes[1]:
        return []

    def sendable(likeliest: list[list[Any]]) -> list[list[Any]]:
        return [[sendable_text(text), probability] for text, probability in likeliest]

    divergences, counts = _divergences("logits", baseline, patched)
    samples = zip(
        baseline.excerpts, patched.excerpts, divergences.split(counts.tolist()), strict=False
    )
    return [
        [
            {
                "text": sendable_text(text),
                "kl": float(f"{kl:.4g}") if math.isfinite(kl) else None,
                "baseline": sendable(old),
                "patched": sendable(new),
            }
            for text, old, new, kl in zip(
                before["tokens"],
                before["likeliest"],
                after["likeliest"],
                kls.tolist(),
                strict=False,
            )
        ]
        for before, after, kls in samples
    ]


def _side_by_side(name: str, prompt: str, before: str, after: str) -> Row:
    if len(prompt) > _MOST_PROMPT_CHARACTERS:
        prompt = "..." + prompt[-_MOST_PROMPT_CHARACTERS:]
    shared = sendable_text(before[: common_length(before, after)]).encode()
    return {
        "name": name,
        "prompt": sendable_text(prompt),
        "baseline": sendable_text(before),
        "patched": sendable_text(after),
        "first_difference": -1 if before == after else len(shared),
    }


def compare_texts(baseline: Outputs, patched: Outputs) -> list[Row]:
    """Each text before and after. Of too many to show, those that differ are preferred."""
    rows = []
    for name, texts in baseline.texts.items():
        prompts = texts["prompts"] or [""] * len(texts["values"])
        after = patched.texts.get(name, {}).get("values", [])
        rows += [
            _side_by_side(name, *sample)
            for sample in zip(prompts, texts["values"], after, strict=False)
        ]

    if len(rows) > _MOST_TEXTS:
        rows.sort(key=lambda row: row["first_difference"] < 0)
    return rows[:_MOST_TEXTS]
