"""The greatest magnitudes that a layer meets in the plain model. They serve every recipe."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from .._emu.amax import count_heads, measure_amax, merged_amax, without_masks
from .._emu.native import Role
from .._ops.calls import Call
from .._ops.forms import Attention, Sum
from .._runtime.values import under
from .._runtime.values_file import Entry
from .weights import Matrices, products


def _finite(x: Tensor) -> Tensor:
    return x.detach().nan_to_num(0.0, 0.0, 0.0)


def _roles(call: Call) -> tuple[int, ...]:
    """Of its operands, in order."""
    if isinstance(call.form, Attention | Sum):
        return call.form.roles
    if call.function is torch.nn.functional.bilinear:
        return Role.FACTOR_A, Role.FACTOR_A, Role.FACTOR_B
    return Role.FACTOR_A, *[Role.FACTOR_B] * (len(call.operands) - 1)


@dataclass
class Ranges:
    site: str
    path: str
    full_path: str
    amaxes: dict[str, Tensor] = field(default_factory=dict)  # by role, for each head

    # For each channel, by width. They keep the dtype of their tensors.
    inputs: dict[int, Tensor] = field(default_factory=dict)
    weights: dict[int, Tensor] = field(default_factory=dict)

    samples: Tensor | None = None  # a row for each weight matrix
    idle_experts: list[int] = field(default_factory=list)  # in a stack; they got no token
    tokens: int = 0  # the fewest that any other weight matrix got

    @property
    def was_reached(self) -> bool:
        return bool(self.amaxes)

    @property
    def weight_count(self) -> int:
        return 0 if self.samples is None else len(self.samples)

    def raise_amax(self, name: str, amax: Tensor) -> None:
        self.amaxes[name] = merged_amax(self.amaxes.get(name), amax)

    def merge(self, other: "Ranges") -> None:
        """Takes in what another process saw."""
        idle = [set(each.idle_experts) for each in (self, other) if each.was_reached]
        self.idle_experts = sorted(set.intersection(*idle)) if idle else []
        self.tokens += other.tokens
        self.samples = other.samples if self.samples is None else self.samples
        for name, amax in other.amaxes.items():
            self.raise_amax(name, amax)
        for own, others in ((self.inputs, other.inputs), (self.weights, other.weights)):
            for channels in others.values():
                _raise_channels(own, channels)

    def agrees_with(self, other: "Ranges") -> bool:
        """Whether both are of the same weights and data, on machines that may sum differently."""
        own, others = self.entry()[1], other.entry()[1]
        return own.keys() == others.keys() and all(
            x.shape == others[key].shape
            and (
                torch.allclose(x.float(), others[key].float(), 1e-3, 1e-5 * float(x.max()))
                if key.startswith(("ranges.amaxes", "ranges.inputs"))
                else torch.equal(x.float(), others[key].float())
            )
            for key, x in own.items()
        )

    def entry(self) -> Entry:
        facts = {
            key: vars(self)[key] for key in ("site", "path", "full_path", "idle_experts", "tokens")
        }
        named = {
            f"ranges.{kind}.{key}": x.cpu()
            for kind in ("amaxes", "inputs", "weights")
            for key, x in vars(self)[kind].items()
        }
        if self.samples is not None:
            named["ranges.samples"] = self.samples
        return {"ranges": facts}, named

    @classmethod
    def from_entry(cls, facts: dict[str, Any], named: dict[str, Tensor]) -> "Ranges":
        return cls(
            **facts["ranges"],
            amaxes=under(named, "ranges.amaxes"),
            inputs={len(x): x for x in under(named, "ranges.inputs").values()},
            weights={len(x): x for x in under(named, "ranges.weights").values()},
            samples=named.get("ranges.samples"),
        )


def _raise_channels(by_width: dict[int, Tensor], channels: Tensor) -> None:
    known = by_width.get(len(channels))
    by_width[len(channels)] = (
        channels if known is None else channels.maximum(known.to(channels.device))
    )


class RangeRecorder:
    def __init__(self, ranges: Ranges) -> None:
        self._ranges, self._matrices = ranges, Matrices()
        self._tokens: Counter[int | None] = Counter()

    def add_weight(self, matrix: Tensor) -> None:
        for new in self._matrices.add(matrix):
            _raise_channels(self._ranges.weights, _finite(new).abs_().amax(0))

    def _record_product(self, inputs: Tensor, matrix: Tensor) -> None:
        self.add_weight(matrix)
        if len(inputs):
            channels = _finite(inputs).abs_().amax(0)
            _raise_channels(self._ranges.inputs, channels)
            self._ranges.raise_amax("a", measure_amax(channels))
            self._tokens[self._matrices.number(matrix)] += len(inputs)

    @torch.no_grad()
    def record(self, call: Call) -> None:
        if pairs := products(call):
            for pair in pairs:
                self._record_product(*pair)
            return

        for role, x in zip(_roles(call), call.operands, strict=False):
            x = without_masks(x, call.layer.recipe) if isinstance(call.form, Sum) else x
            self._ranges.raise_amax(Role.NAMES[role], measure_amax(_finite(x), count_heads(x)))

    def finish(self) -> Ranges:
        ranges, matrices = self._ranges, self._matrices
        ranges.samples = torch.stack(matrices.samples) if matrices.samples else None
        ranges.tokens = min(self._tokens.values(), default=0)
        idle = {expert for at, expert in enumerate(matrices.experts) if at not in self._tokens}
        ranges.idle_experts = sorted(expert for expert in idle if expert is not None)
        return ranges
