"""What is measured for each kind of model."""

from collections.abc import Iterator
from typing import Any

import torch
import transformers
from torch import Tensor

from ... import Samples, progress
from ..comparison import TOP_CHOICES
from ..faults import Refusal
from .data import Sample

Batch = dict[str, Tensor]

_MOST_TOKENS = 512
_MOST_KEPT_LOGITS = 1 << 23


class Task:
    loader: Any
    takes_images = False
    default_samples = 64

    def __init__(self, model: Any, processor: Any, samples: list[Sample], batch: int) -> None:
        self.model, self.processor, self.samples = model, processor, samples
        self.notes: list[str] = []
        groups = [samples[i : i + batch] for i in range(0, len(samples), batch)]
        self._batches = [
            {
                name: x.to(model.device, model.dtype if x.is_floating_point() else None)
                for name, x in self.prepare(group).items()
            }
            for group in groups
        ]

    def prepare(self, group: list[Sample]) -> Batch:
        tokenizer = self.processor
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token or tokenizer.convert_ids_to_tokens(0)
        if getattr(self.model.config, "pad_token_id", 0) is None:
            self.model.config.pad_token_id = tokenizer.pad_token_id

        tokenizer.padding_side = "right"
        positions = getattr(self.model.config, "max_position_embeddings", None) or _MOST_TOKENS
        pairs = [sample.pair or "" for sample in group] if group[0].pair is not None else None
        return tokenizer(
            [sample.text for sample in group],
            pairs,
            padding=True,
            truncation=True,
            max_length=min(_MOST_TOKENS, tokenizer.model_max_length, positions),
            return_attention_mask=True,
            return_tensors="pt",
        )

    def batches(self) -> Iterator[Batch]:
        for done, batch in enumerate(self._batches):
            progress(done, len(self._batches))
            yield batch

    def evaluate(self) -> dict[str, Any]:
        raise NotImplementedError


class LanguageModel(Task):
    loader = transformers.AutoModelForCausalLM
    default_samples = 16

    def evaluate(self) -> dict[str, Any]:
        """All logits would fill the memory, so KL is taken at evenly spaced positions."""
        tokens = sum(int(batch["attention_mask"].sum()) for batch in self._batches)
        losses, kept, tops = [], [], []
        counts: list[int] = []

        for batch in self.batches():
            ids, mask = batch["input_ids"], batch["attention_mask"]
            logits = self.model(input_ids=ids, attention_mask=mask, use_cache=False).logits
            spacing = -(-tokens * logits.size(-1) // _MOST_KEPT_LOGITS)
            for row, targets, length in zip(logits, ids, mask.sum(1).tolist(), strict=True):
                if length > 1:
                    row = row[: length - 1].float()
                    losses.append(torch.nn.functional.cross_entropy(row, targets[1:length]))
                    kept.append(row[-sum(counts) % spacing :: spacing].clone())
                    tops.append(row.argmax(-1))
                    counts.append(length - 1)

        if not losses:
            raise Refusal(
                "No text has two tokens, so there is nothing to predict. Give longer ones."
            )
        return {
            "perplexity": Samples(torch.stack(losses), counts, exp=True),
            "logits": torch.cat(kept),
            TOP_CHOICES: torch.cat(tops),
        }


class Encoder(Task):
    loader = transformers.AutoModel

    def evaluate(self) -> dict[str, Any]:
        """An embedding is the mean over a text's tokens."""
        embeddings = []
        for batch in self.batches():
            mask = batch["attention_mask"][..., None]
            embeddings.append(
                (self.model(**batch).last_hidden_state.float() * mask).sum(1) / mask.sum(1)
            )
        return {"embeddings": torch.cat(embeddings)}


class Classifier(Task):
    loader: Any = transformers.AutoModelForSequenceClassification
    metric = "accuracy"

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._labels = self._find_labels()

    def _find_labels(self) -> Tensor | None:
        """A label is a class's number or name; ImageNet's classes have several names."""
        classes = self.model.config.id2label
        known = {
            spelling.strip().lower().replace("_", " "): int(number)
            for number, name in classes.items()
            for spelling in (*name.split(","), name, str(number), f"{number}.0")
        }
        given = [(sample.label or "").lower().replace("_", " ") for sample in self.samples]
        strangers = [
            s.label for s, label in zip(self.samples, given, strict=True) if label not in known
        ]
        if not strangers:
            return torch.tensor([known[label] for label in given])

        reason = "not every sample has a label"
        if stranger := next(filter(None, strangers), None):
            names = ", ".join(list(classes.values())[:4])
            reason = f"'{stranger}' is no class's number or name (such as {names})"
        self.notes.append(f"There is no {self.metric}, as {reason}.")
        return None

    def evaluate(self) -> dict[str, Any]:
        logits = torch.cat([self.model(**batch).logits.float() for batch in self.batches()])
        if self._labels is None:
            return {"logits": logits}
        return {self.metric: Samples(logits.argmax(-1).cpu() == self._labels), "logits": logits}


class ImageClassifier(Classifier):
    loader = transformers.AutoModelForImageClassification
    metric = "top1"
    takes_images = True

    def prepare(self, group: list[Sample]) -> Batch:
        from PIL import Image, ImageOps

        images = []
        for path in [sample.image for sample in group if sample.image]:
            try:
                with Image.open(path) as image:
                    images.append((ImageOps.exif_transpose(image) or image).convert("RGB"))
            except OSError as error:
                raise Refusal(f"Cannot read the image {path} ({error}). Remove it.") from None
        return self.processor(images, return_tensors="pt")


def choose(config: Any) -> type[Task]:
    names = " ".join(config.architectures or [])
    if "ForImageClassification" in names:
        return ImageClassifier
    if "ForSequenceClassification" in names:
        return Classifier
    if "ForCausalLM" in names or "LMHeadModel" in names:
        return LanguageModel

    takes_text = hasattr(config, "vocab_size") and not hasattr(config, "conv_stride")
    if config.is_encoder_decoder or not takes_text:
        raise Refusal(
            f"There is no built-in evaluator for {names or config.model_type}: only for causal "
            "language models, text encoders, and text and image classifiers. Use --eval FILE.py."
        )
    return Encoder
