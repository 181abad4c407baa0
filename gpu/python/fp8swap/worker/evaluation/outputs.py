"""What `evaluate()` returned."""

import ctypes
import hashlib
import math
import numbers
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ..._evaluation import choices
from ..._evaluation.next_tokens import MOST_SAMPLES, NextTokens, excerpt
from ..._evaluation.predictions import Predictions
from ..._evaluation.samples import Samples
from ..._evaluation.texts import Texts
from ..faults import Refusal

_MOST_BYTES_ON_DEVICE = 1 << 28


@dataclass
class Outputs:
    numbers: dict[str, float] = field(default_factory=dict)
    tensors: dict[str, Tensor] = field(default_factory=dict)
    samples: dict[str, dict[str, Any]] = field(default_factory=dict)  # behind some of the numbers
    predictions: dict[str, dict[str, Tensor]] = field(default_factory=dict)  # behind some tensors
    texts: dict[str, dict[str, Any]] = field(default_factory=dict)
    excerpts: list[dict[str, Any]] = field(default_factory=list)  # of the samples behind "logits"
    chosen: dict[str, choices.Choice] = field(default_factory=dict)
    curves: list[list[float]] = field(default_factory=list)  # of a training loss, for each seed
    exact_steps: int | None = None  # of those that would repeat bit for bit, unless all would

    def __post_init__(self) -> None:
        """A baseline that is read from its file gives this process its choices."""
        choices.made.update(self.chosen)

    def digest(self) -> str:
        """Equal only for outputs that are equal bit for bit."""
        if self.curves:  # what such a script prints is mostly times
            exact = [curve[: self.exact_steps] for curve in self.curves]
            return hashlib.sha256(repr(exact).encode()).hexdigest()

        hasher = hashlib.sha256(repr((self.numbers, self.texts)).encode())
        for tensors in (self.tensors, *self.predictions.values()):
            for name, tensor in tensors.items():
                hasher.update(repr((name, tensor.dtype, tensor.shape)).encode())
                storage = tensor.cpu().untyped_storage()
                hasher.update(_memory(storage.data_ptr(), storage.nbytes()))
        return hasher.hexdigest()

    def is_spoilt(self) -> bool:
        if self.curves:  # a second run would not pay: the products show where it began
            return False
        if not all(map(math.isfinite, self.numbers.values())):
            return True
        return any(x.sum().isnan() and x.isnan().any() for x in self.tensors.values())


def _memory(address: int, size: int) -> Any:
    return (ctypes.c_char * size).from_address(address) if size else b""


def _as_vector(values: Any) -> Tensor:
    return torch.as_tensor(values).detach().flatten().to("cpu", torch.float64, copy=True)


def add_samples(outputs: Outputs, name: str, given: Samples) -> None:
    values = _as_vector(given.values)
    weights = torch.ones_like(values) if given.weights is None else _as_vector(given.weights)
    if not len(values) or len(weights) != len(values):
        raise Refusal(
            f"The Samples for {name!r} have {len(values)} values and {len(weights)} weights."
        )

    mean = (values * weights).sum() / weights.sum()
    outputs.numbers[name] = float(mean.exp() if given.exp else mean)
    outputs.samples[name] = {**vars(given), "values": values, "weights": weights / weights.sum()}


def _add_next_tokens(outputs: Outputs, name: str, given: NextTokens) -> None:
    logits, targets = given.logits, given.targets
    if name != "logits" or logits.dim() != 3 or logits.shape[:2] != targets.shape:
        raise Refusal(
            "NextTokens goes under the name 'logits'. It takes logits [samples, positions, "
            "vocabulary], and the targets [samples, positions]."
        )

    outputs.tensors[name] = _kept(logits)
    samples = zip(logits[:MOST_SAMPLES], targets, strict=False)
    outputs.excerpts = [excerpt(*sample, given.decode) for sample in samples]


def _kept(x: Tensor) -> Tensor:
    """A GPU compares far quicker, but its memory is the model's."""
    device = x.device if x.is_cuda and x.nbytes <= _MOST_BYTES_ON_DEVICE else "cpu"
    return x.detach().to(device, copy=True, memory_format=torch.contiguous_format)


def _as_texts(value: Any) -> Texts | None:
    if isinstance(value, Texts):
        return value
    texts = [value] if isinstance(value, str) else value
    if isinstance(texts, list | tuple) and texts and all(isinstance(text, str) for text in texts):
        return Texts(list(map(str, texts)))
    return None


def _add(outputs: Outputs, name: str, value: Any) -> bool:
    """Returns whether the value is of a kind that can be compared."""
    if type(value).__module__ == "numpy":
        value = value.tolist() if value.dtype.kind in "UO" else torch.as_tensor(value)

    if isinstance(value, Samples):
        add_samples(outputs, name, value)
    elif isinstance(value, Predictions):
        outputs.tensors[name], outputs.predictions[name] = value.finish()
        outputs.excerpts = value.excerpts
    elif isinstance(value, NextTokens):
        _add_next_tokens(outputs, name, value)
    elif isinstance(value, numbers.Real) or (isinstance(value, Tensor) and value.dim() == 0):
        outputs.numbers[name] = float(value.detach() if torch.is_tensor(value) else value)
    elif isinstance(value, Tensor):
        outputs.tensors[name] = _kept(value)
    elif texts := _as_texts(value):
        outputs.texts[name] = vars(texts)
    else:
        return False
    return True


def collect(result: Any) -> Outputs:
    if hasattr(result, "items"):
        items = list(result.items())
    elif _as_texts(result):
        items = [("text", result)]
    else:
        items = [("output" if getattr(result, "ndim", 0) else "value", result)]
    if not items:
        raise Refusal("evaluate() returned an empty dict. Return at least one number or tensor.")

    outputs = Outputs()
    for key, value in items:
        if not _add(outputs, str(key), value):
            where = f" for {key!r}" if hasattr(result, "items") else ""
            raise Refusal(
                f"evaluate() returned {type(value).__name__}{where}. "
                "Return a number, a tensor, a string or a list of strings, or a dict of these."
            )

    outputs.chosen = dict(choices.made)
    return outputs
