"""Models that give one result for a sample: classifiers, rerankers and encoders."""

import contextlib
import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from ....._evaluation.measures import rank_correlation
from ....._evaluation.samples import Samples
from ..data import media
from ..data.source import Medium, Sample
from .task import Batch, Setup, Task
from .text import TextTask, special_ends, tokenize


def _spelling(label: str) -> str:
    return label.strip().lower().replace("_", " ")


def _as_number(label: str | None) -> float | None:
    try:
        number = float({"true": 1, "false": 0}.get(_spelling(label or ""), label or ""))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _class_numbers(classes: dict[int, str]) -> dict[str, int]:
    """By name. ImageNet's classes have several, and folders name them as n01440764."""
    names = {_spelling(part): at for at, name in classes.items() for part in name.split(",")}
    names |= {_spelling(name): at for at, name in classes.items()}
    if len(classes) == 1000 and classes[0].startswith("tench"):
        with contextlib.suppress(ImportError):
            from timm.data import ImageNetInfo

            names |= {name: at for at, name in enumerate(ImageNetInfo().label_names())}
    return names


class _Reader(Task):
    def evaluate(self, model: Any) -> dict[str, Any]:
        outputs = list(self.passes(model))
        return {name: torch.cat([output[name] for output in outputs]) for name in outputs[0]}


class Classifier(_Reader):
    takes_labels = True
    metric = "accuracy"

    def __init__(self, setup: Setup, samples: list[Sample]) -> None:
        super().__init__(setup, samples)
        self._is_scorer = setup.config.num_labels == 1

        # Outputs that are not one distribution have no KL.
        problem = getattr(setup.config, "problem_type", None)
        is_separate = problem in ("regression", "multi_label_classification")
        self._output = "scores" if is_separate and not self._is_scorer else "logits"

        self._labels = None
        if self._is_scorer:
            self._labels = self._find_scores()
        elif self._output == "logits":
            self._labels = self._find_classes()
        elif any(sample.label for sample in samples):
            self.notes["The labels are not used, as the model gives several scores."] = None

    def _find_scores(self) -> Tensor | None:
        scores = [_as_number(sample.label) for sample in self.samples]
        if None not in scores and len(set(scores)) > 1:
            return torch.tensor(scores, dtype=torch.float64)
        if any(sample.label for sample in self.samples):
            reason = "the samples do not all have numbers as labels, or all have the same"
            self.notes[f"There is no label_correlation, as {reason}."] = None
        return None

    def _find_classes(self) -> Tensor | None:
        """A label is a class's name or number. The data's own names for its numbers come first."""
        classes = self.setup.config.id2label
        named = _class_numbers(classes)
        numbered = {float(at): at for at in classes}
        own = [named.get(_spelling(name)) for name in self.setup.class_names]
        if own and None not in own:
            numbered = {float(at): number for at, number in enumerate(own)}

        labels = [sample.label or "" for sample in self.samples]
        found = [named.get(_spelling(label)) for label in labels]
        if None in found or (own and None not in own):
            numbers = [numbered.get(_as_number(label)) for label in labels]  # type: ignore[arg-type]
            found = [a if a is not None else b for a, b in zip(numbers, found, strict=True)]
        if None not in found:
            return torch.tensor(found)

        reason = "not every sample has a label"
        if strangers := [x for x, at in zip(labels, found, strict=True) if x and at is None]:
            names = ", ".join(list(classes.values())[:4])
            reason = f"'{strangers[0]}' is no class's number or name (such as {names})"
        self.notes[f"There is no {self.metric}, as {reason}."] = None
        return None

    def forward(self, model: Any, rows: slice, batch: Batch) -> dict[str, Tensor]:
        return {self._output: model(**batch).logits.float()}

    def evaluate(self, model: Any) -> dict[str, Any]:
        outputs = super().evaluate(model)
        if self._labels is None:
            return outputs
        if self._is_scorer:
            correlation = rank_correlation(self._labels, outputs["logits"])
            return {"label_correlation": correlation, **outputs}
        return {self.metric: Samples(outputs["logits"].argmax(-1).cpu() == self._labels), **outputs}


class TextClassifier(TextTask, Classifier):
    pass


class TextEncoder(TextTask, _Reader):
    unused_weights = "pooler"
    packing = "single"

    def texts_of(self, sample: Sample) -> tuple[str, str | None]:
        embedding, (first, second) = self.setup.embedding, super().texts_of(sample)
        first = embedding.prompt + first
        if embedding.is_lower_case:
            return first.lower(), second and second.lower()
        return first, second

    def forward(self, model: Any, rows: slice, batch: Batch) -> dict[str, Tensor]:
        embedding, mask = self.setup.embedding, batch["attention_mask"].clone()
        if embedding.prompt and not embedding.pools_prompt:
            prompt = tokenize(self.tokenizer, embedding.prompt)
            mask[:, : len(special_ends(self.tokenizer)[0] + prompt)] = 0
        return {"embeddings": embedding(model(**batch).last_hidden_state, mask)}


class _ImageTask(Task):
    medium: Medium = "image"
    processor_class = "AutoImageProcessor"

    def prepare(self, group: list[Sample]) -> Mapping[str, Any]:
        return self.setup.processor([media.image_of(x) for x in group], return_tensors="pt")


class ImageClassifier(_ImageTask, Classifier):
    metric = "top1"


class ImageEncoder(_ImageTask, _Reader):
    unused_weights = r"pooler\.dense"

    def forward(self, model: Any, rows: slice, batch: Batch) -> dict[str, Tensor]:
        """The mean over patches, or a convolutional network's own pooling."""
        output = model(**batch)
        states = output.last_hidden_state.float()
        pooled = states.mean(1) if states.ndim == 3 else output.pooler_output.float().flatten(1)
        return {"embeddings": pooled}
