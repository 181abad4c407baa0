"""Takes in a model's logits a sample at a time, and keeps what KL needs in bounded memory.

Logits that fit are kept whole. Otherwise every position still counts, but with only some of the
vocabulary, chosen by priority sampling from the baseline's probabilities: each likely token, and a
random sample of the others. A kept token stands for the probability max(p, floor), which makes a
sum over the kept tokens an unbiased estimate of the sum over all.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from . import choices
from .measures import rows_at_a_time

_MOST_WHOLE_LOGITS = 1 << 23
_MOST_KEPT_TOKENS = 1 << 24
_TOKENS_PER_POSITION = (16, 256)
_SEED = 0x5EED_0000  # far from the seeds that inputs and weights are drawn with

# Below this KL, the sum of terms that cannot cancel is the more precise estimate.
_SMALL_DIVERGENCE = 0.1


class Predictions:
    """`key` names the samples, and `positions` is the count of rows that will be added in all."""

    def __init__(self, key: str, positions: int) -> None:
        self._key, self._positions = f"{key} tokens", positions
        self._chosen = choices.made.get(self._key)
        self._parts: dict[str, list[Tensor]] = defaultdict(list)
        self._counts: list[int] = []
        self._added = 0
        self.excerpts: list[dict[str, Any]] = []  # of the first samples

    def add(self, logits: Tensor) -> None:
        """One sample's logits, with a row for each position."""
        self._counts.append(len(logits))
        spacing = -(-self._positions * logits.size(-1) // _MOST_WHOLE_LOGITS)
        for piece in logits.detach().split(rows_at_a_time(logits)):
            piece = piece.float()
            self._parts["rows"].append(piece[-self._added % spacing :: spacing].clone())
            self._parts["top"].append(piece.argmax(-1))
            if spacing > 1:
                self._keep_tokens(piece.log_softmax(-1))
            self._added += len(piece)

    def _keep_tokens(self, log_probs: Tensor) -> None:
        if self._chosen is None:
            tokens = self._choose_tokens(log_probs)
        else:
            tokens = self._chosen["tokens"][self._added : self._added + len(log_probs)]
        kept = log_probs.gather(-1, tokens.to(log_probs.device, torch.int64))
        self._parts["log_probs"].append(kept.cpu())

    def _choose_tokens(self, log_probs: Tensor) -> Tensor:
        fewest, most = _TOKENS_PER_POSITION
        count = min(max(_MOST_KEPT_TOKENS // self._positions, fewest), most, log_probs.size(-1))

        generator = torch.Generator(log_probs.device).manual_seed(_SEED + self._added)
        uniform = 1 - torch.rand(log_probs.shape, generator=generator, device=log_probs.device)
        priorities = torch.nn.functional.pad(log_probs.exp().div_(uniform), (0, 1), value=-1.0)
        priorities, tokens = priorities.topk(count + 1)

        self._parts["tokens"].append(tokens[:, :count].int().cpu())
        self._parts["floor"].append(priorities[:, count:].clamp(min=0).cpu())
        return tokens[:, :count]

    def finish(self) -> tuple[Tensor, dict[str, Any]]:
        """Returns whole rows at evenly spaced positions, and a summary of every position."""
        joined = {name: torch.cat(self._parts.pop(name)) for name in list(self._parts)}
        if "tokens" in joined:
            self._chosen = {"tokens": joined["tokens"], "floor": joined["floor"]}
            choices.made[self._key] = self._chosen

        summary = {"counts": torch.tensor(self._counts), "top": joined["top"].cpu()}
        if self._chosen is not None:
            summary |= {**self._chosen, "log_probs": joined["log_probs"]}
        return joined["rows"], summary


def estimate_divergences(baseline: dict[str, Any], patched: dict[str, Any]) -> Tensor:
    """The KL divergence at each position, from two summaries that kept the same tokens."""
    plain, steady = [], []
    rows = rows_at_a_time(baseline["log_probs"])
    columns = (baseline["log_probs"], baseline["floor"], patched["log_probs"])
    for log_p, floor, log_q in zip(*(x.split(rows) for x in columns), strict=True):
        weights = torch.maximum(log_p.double().exp(), floor)
        shift = (log_q.double() - log_p).masked_fill_(weights == 0, 0)
        plain.append(-(weights * shift).sum(-1))

        # p * (q / p - 1) adds up to 0 over the vocabulary, so adding it changes only the noise.
        steady.append(plain[-1] + (weights * shift.expm1()).clamp_(max=1).sum(-1))

    is_small = torch.cat(plain).mean() < _SMALL_DIVERGENCE
    return torch.cat(steady if is_small else plain)
