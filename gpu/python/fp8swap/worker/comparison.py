"""How one evaluation's outputs differ from the baseline's."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from .outputs import Outputs

Row = dict[str, str]

# Where "logits" holds only some rows, this tensor has the top choice of every row.
TOP_CHOICES = "logits.top"


def _pieces(baseline: Tensor, patched: Tensor, width: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Rows of both, few enough at a time to stay in a CPU's cache, and at least f32."""
    rows = max(1, (1 << 24 if patched.is_cuda else 1 << 18) // width)
    wide = torch.promote_types(baseline.dtype, torch.float32)
    pairs = zip(*(x.reshape(-1, width).split(rows) for x in (baseline, patched)), strict=True)
    return ((before.to(patched.device, wide), after.to(wide)) for before, after in pairs)


def _square_norm(x: Tensor) -> float:
    quick = float(x.abs().square_().sum())
    return quick if 1e-20 < quick < math.inf else float(x.abs().double().square_().sum())


def _relative_error(baseline: Tensor, patched: Tensor) -> float:
    """Entries that are infinite or NaN in both, such as masked logits, count as equal."""
    signal = noise = 0.0
    for before, after in _pieces(baseline, patched, 1):
        difference = after - before
        if not difference.sum().isfinite():
            difference.masked_fill_((before == after) | (before.isnan() & after.isnan()), 0)
            before = before.masked_fill(~before.isfinite(), 0)
        noise += _square_norm(difference)
        signal += _square_norm(before)

    if noise == 0.0:
        return 0.0
    return math.sqrt(noise / signal) if signal else math.inf


def _divergence(baseline: Tensor, patched: Tensor) -> float:
    """The mean KL divergence of patched from baseline, as terms that cannot cancel in f32."""
    total = 0.0
    for before, after in _pieces(baseline, patched, baseline.size(-1)):
        log_p = before.log_softmax(-1)
        shift = after.log_softmax(-1).sub_(log_p)
        if (terms := shift.expm1().sub_(shift).mul_(log_p.exp()).sum()).isfinite():
            total += float(terms)
        else:
            total -= float(shift.mul_(log_p.exp()).masked_fill_(log_p.isneginf(), 0).sum())
    return total / (baseline.numel() // baseline.size(-1))


def _student_t(freedom: int) -> float:
    """The 97.5% point: exact for one and two degrees of freedom, and then within 0.3%."""
    if freedom < 3:
        return (12.706, 4.303)[freedom - 1]
    return (
        1.95996 + 2.37227 / freedom + 2.8225 / freedom**2 + 2.556 / freedom**3 + 1.59 / freedom**4
    )


def _interval(before: dict[str, Any], after: dict[str, Any] | None, baseline: float) -> Row:
    """The paired 95% interval of the delta."""
    count = len(before["values"])
    if after is None or len(after["values"]) != count or count < 2:
        return {}

    differences, weights = after["values"] - before["values"], before["weights"]
    mean = differences @ weights
    spread = ((differences - mean) * weights).norm() * math.sqrt(count / (count - 1))
    ends = torch.stack([mean + side * _student_t(count - 1) * spread for side in (-1, 1)])
    low, high = (baseline * ends.expm1() if before["exp"] else ends).tolist()
    return {"low": repr(low), "high": repr(high)}


def _row(output: str, measure: str, baseline: float, patched: float, **more: str) -> Row:
    """Numbers travel as text, since JSON has no NaN."""
    values = {"baseline": repr(float(baseline)), "patched": repr(float(patched))}
    return {"output": output, "measure": measure, **values, **more}


def _compare_tensor(name: str, baseline: Outputs, patched: Outputs) -> Iterator[Row]:
    before, after = baseline.tensors[name], patched.tensors.get(name)
    if after is None or after.shape != before.shape:
        yield _row(name, "relative_error", 0, math.nan)
        return

    if name == "embeddings" and before.numel():
        units = [torch.nn.functional.normalize(x.cpu().double(), dim=-1) for x in (before, after)]
        yield _row(
            name, "similarity", 1, 1 - (units[0] - units[1]).square().sum(-1).mean().item() / 2
        )

    yield _row(name, "relative_error", 0, _relative_error(before, after))
    if name == "logits" and before.numel():
        tops = [
            outputs.tensors[TOP_CHOICES] if TOP_CHOICES in outputs.tensors else x.argmax(-1)
            for outputs, x in ((baseline, before), (patched, after))
        ]
        yield _row(name, "kl", 0, _divergence(before, after))
        yield _row(
            name, "top1_agreement", 1, (tops[0].cpu() == tops[1].cpu()).double().mean().item()
        )


def compare(baseline: Outputs, patched: Outputs) -> list[Row]:
    """One row for each metric."""
    rows = []
    for name, value in baseline.numbers.items():
        rows.append(_row(name, "", value, patched.numbers.get(name, math.nan)))
        if samples := baseline.samples.get(name):
            rows[-1] |= _interval(samples, patched.samples.get(name), value)
            rows[-1] |= {"better": samples["better"] or ""}

    for name in baseline.tensors:
        if name != TOP_CHOICES:
            rows += _compare_tensor(name, baseline, patched)
    return rows
