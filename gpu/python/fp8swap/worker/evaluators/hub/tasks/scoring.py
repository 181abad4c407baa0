"""Tasks that predict tokens, and so have a perplexity."""

import collections
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from ....._evaluation.measures import rows_at_a_time
from ....._evaluation.next_tokens import MOST_SAMPLES, excerpt
from ....._evaluation.predictions import Predictions
from ....._evaluation.samples import Samples
from ....faults import Refusal
from .task import Batch, Task

# One sample's logits, and the token that each row should predict.
Prediction = tuple[Tensor, Tensor]


def _total_loss(logits: Tensor, targets: Tensor) -> Tensor:
    rows = rows_at_a_time(logits)
    pieces = zip(logits.split(rows), targets.to(logits.device).split(rows), strict=True)
    losses = [torch.nn.functional.cross_entropy(x.float(), y, reduction="sum") for x, y in pieces]
    return torch.stack(losses).double().sum().cpu()


class Scoring(Task):
    def predict(self, model: Any, rows: slice, batch: Batch) -> Iterator[Prediction]:
        raise NotImplementedError

    def count_positions(self) -> int:
        """The rows of all predictions together."""
        raise NotImplementedError

    def forward(self, model: Any, rows: slice, batch: Batch) -> dict[str, Tensor]:
        return {"logits": torch.cat([logits for logits, _ in self.predict(model, rows, batch)])}

    def evaluate(self, model: Any) -> dict[str, Any]:
        """Holds the logits of only one batch at a time."""
        if not (positions := self.count_positions()):
            raise Refusal("No sample is long enough to leave a token to predict. Give longer ones.")

        predictions = Predictions(self.key, positions)
        losses, counts = [], []

        def score(samples: list[Prediction]) -> None:
            for logits, targets in samples:
                if len(targets):
                    predictions.add(logits)
                    if self.writes and len(predictions.excerpts) < MOST_SAMPLES:
                        predictions.excerpts.append(excerpt(logits, targets, self.decode))
                    losses.append(_total_loss(logits, targets) / len(targets))
                    counts.append(len(targets))

        batches = self.each_batch(model, lambda *batch: list(self.predict(model, *batch)))
        collections.deque(map(score, batches), maxlen=0)
        return {"perplexity": Samples(torch.stack(losses), counts, exp=True), "logits": predictions}
