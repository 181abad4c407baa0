"""What `evaluate()` returned, and how it compares with the baseline."""

import ctypes
import hashlib
import math
import numbers
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from .faults import Refusal

_ELEMENTS_AT_ONCE = 1 << 22


@dataclass
class Outputs:
    numbers: dict[str, float] = field(default_factory=dict)
    tensors: dict[str, Tensor] = field(default_factory=dict)

    def digest(self) -> str:
        """Equal only for outputs that are equal bit for bit."""
        hasher = hashlib.sha256(repr(self.numbers).encode())
        for name, tensor in self.tensors.items():
            hasher.update(repr((name, tensor.dtype, tensor.shape)).encode())
            storage = tensor.untyped_storage()
            hasher.update(_memory(storage.data_ptr(), storage.nbytes()))
        return hasher.hexdigest()


def _memory(address: int, size: int) -> Any:
    return (ctypes.c_char * size).from_address(address) if size else b""


def collect(result: Any) -> Outputs:
    if hasattr(result, "items"):
        items = list(result.items())
    else:
        items = [("output" if getattr(result, "ndim", 0) else "value", result)]

    outputs = Outputs()
    for key, value in items:
        if type(value).__module__ == "numpy":
            value = torch.as_tensor(value)

        if isinstance(value, numbers.Real) or (isinstance(value, Tensor) and value.dim() == 0):
            outputs.numbers[str(key)] = float(value.detach() if torch.is_tensor(value) else value)
        elif isinstance(value, Tensor):
            copy = value.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
            outputs.tensors[str(key)] = copy
        else:
            where = f" for {key!r}" if hasattr(result, "items") else ""
            raise Refusal(
                f"evaluate() returned {type(value).__name__}{where}. "
                "Return a number, a tensor, or a dict of numbers and tensors."
            )

    if not items:
        raise Refusal("evaluate() returned an empty dict. Return at least one number or tensor.")
    return outputs


def _relative_error(baseline: Tensor, patched: Tensor) -> float:
    """Entries that are infinite or NaN in both, such as masked logits, count as equal."""
    signal = noise = 0.0
    wide = torch.complex128 if baseline.is_complex() else torch.float64
    pieces = (tensor.flatten().split(_ELEMENTS_AT_ONCE) for tensor in (baseline, patched))
    for before, after in zip(*pieces, strict=True):
        before, after = before.to(wide), after.to(wide)
        same = (before == after) | (before.isnan() & after.isnan())
        noise += float((after - before).masked_fill(same, 0).abs().square().sum())
        signal += float(before.masked_fill(~before.isfinite(), 0).abs().square().sum())

    if noise == 0.0:
        return 0.0
    return math.sqrt(noise / signal) if signal else math.inf


def _compare_logits(baseline: Tensor, patched: Tensor) -> tuple[float, float]:
    """The mean KL divergence of patched from baseline, and the share of equal top choices."""
    classes = baseline.size(-1)
    divergence = agreed = 0.0
    step = max(1, _ELEMENTS_AT_ONCE // classes)
    pieces = (tensor.reshape(-1, classes).split(step) for tensor in (baseline, patched))
    for before, after in zip(*pieces, strict=True):
        log_p, log_q = before.double().log_softmax(-1), after.double().log_softmax(-1)
        divergence += float((log_p.exp() * (log_p - log_q)).masked_fill(log_p.isneginf(), 0).sum())
        agreed += int((before.argmax(-1) == after.argmax(-1)).sum())

    rows = baseline.numel() // classes
    return divergence / rows, agreed / rows


def compare(baseline: Outputs, patched: Outputs) -> list[dict[str, str]]:
    """One row for each metric. Numbers travel as text, since JSON has no NaN."""
    rows = [
        (name, "", value, patched.numbers.get(name, math.nan))
        for name, value in baseline.numbers.items()
    ]

    for name, before in baseline.tensors.items():
        after = patched.tensors.get(name)
        if after is None or after.shape != before.shape:
            rows.append((name, "relative_error", 0.0, math.nan))
            continue

        rows.append((name, "relative_error", 0.0, _relative_error(before, after)))
        if name == "logits" and before.numel():
            divergence, agreement = _compare_logits(before, after)
            rows += [(name, "kl", 0.0, divergence), (name, "top1_agreement", 1.0, agreement)]

    return [
        {"output": name, "measure": measure, "baseline": repr(before), "patched": repr(after)}
        for name, measure, before, after in rows
    ]
