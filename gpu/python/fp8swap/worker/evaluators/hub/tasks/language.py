"""Language models: causal, masked and sequence-to-sequence."""

import copy
import itertools
import json
import random
import re
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from ....faults import Refusal
from ..data.source import Sample
from . import text, writing
from .embedding import pool
from .scoring import Prediction, Scoring
from .task import Batch, Setup
from .text import TextTask

_IGNORED = -100
_MASKED_SHARE = 0.15
_USUAL_WRITTEN = 32
_OTHER_SENSES = r"(^|\.)(embed_)?(vision|visual|audio|multi_?modal|mm_|connector)"


class _TextSide(TextTask):
    """A model that may have encoders for images or audio too."""

    default_samples = 16
    unused_weights = _OTHER_SENSES

    @classmethod
    def share_not_run(cls, model: Any) -> float:
        sizes = {name: x.numel() for name, x in model.named_parameters()}
        idle = sum(size for name, size in sizes.items() if re.search(_OTHER_SENSES, name))
        return float(idle / sum(sizes.values()))


class CausalModel(_TextSide, Scoring):
    writes = True
    packing = "all"

    def __init__(self, setup: Setup, samples: list[Sample]) -> None:
        super().__init__(setup, samples)
        if setup.config.get_text_config() is not setup.config:
            self.notes["The model is given only text, so its other encoders do not run."] = None

        self._prompts = [self._prompt(sample) for sample in samples] if setup.generate else []
        self._prompt_inputs: list[Mapping[str, Any]] = [
            self.pad([{"input_ids": ids} for ids in self._prompts[rows]], side="left")
            for rows in (self.groups if setup.generate else [])
        ]

    def texts_of(self, sample: Sample) -> tuple[str, None]:
        return sample.whole(), None

    def _prompt(self, sample: Sample) -> list[int]:
        """A text is the user's message if there is a chat template. Otherwise it is continued."""
        most = text.most_tokens(self.setup)
        room = min(self.limit, most - self.setup.generate) if most else self.limit
        if room < 1:
            raise Refusal(f"{self.setup.name} takes {most} tokens. Pass a smaller --generate.")

        if sample.tokens:
            ids = self.given_tokens(sample)
        elif self.tokenizer.chat_template:
            chat = [{"role": "user", "content": sample.prompt()}]
            chat = json.loads(sample.chat) if sample.chat else chat
            chat = chat if sample.answer is None else chat[:-1]
            ids = text.tokenize(
                self.tokenizer, text.through_template(self.tokenizer, chat, sample.tools, True)
            )
        else:
            prompt = sample.prompt() + "\n" * bool(sample.chat)
            ids = self.once_marked(self.tokenizer(prompt, verbose=False))["input_ids"]

        if len(ids) > room:
            self.cut.setdefault(f"are prompts cut to their last {room:,} tokens.", set()).add(
                sample
            )
            start = int(ids[0] == self.tokenizer.bos_token_id and room > 1)
            ids = ids[:start] + ids[start - room :]
        return ids

    def count_positions(self) -> int:
        return sum(int(batch["attention_mask"][:, 1:].sum()) for batch in self.inputs)

    def predict(self, model: Any, rows: slice, batch: Batch) -> Iterator[Prediction]:
        ids, mask = batch["input_ids"], batch["attention_mask"]
        logits = model(input_ids=ids, attention_mask=mask, use_cache=False).logits
        for row, targets, count in zip(logits, ids, mask[:, 1:].sum(1).tolist(), strict=True):
            yield row[:count], targets[1 : count + 1]

    def evaluate(self, model: Any) -> dict[str, Any]:
        results = super().evaluate(model)
        if self._prompts:
            written = writing.generate_all(self, model, self.setup.generate, self._prompt_inputs)
            prompts = self.tokenizer.batch_decode(self._prompts)
            results["text"] = writing.as_texts(self.tokenizer, written, prompts)
        return results


class MaskedModel(TextTask, Scoring):
    packing = "all"
    unused_weights = "pooler"
    pooled: dict[int, torch.Tensor] | None = None  # by the first row, in one evaluation

    def prepare(self, group: list[Sample]) -> Mapping[str, Any]:
        """Which tokens are masked follows from the sample alone."""
        if self.tokenizer.mask_token_id is None:
            raise Refusal(f"{self.setup.name} has no mask token. Pass --task embedding.")

        batch = dict(super().prepare(group))
        ids = batch["input_ids"]
        batch["targets"] = torch.full_like(ids, _IGNORED)
        special = set(self.tokenizer.all_special_ids) - {self.tokenizer.unk_token_id}
        for row, length in enumerate(batch["attention_mask"].sum(1).tolist()):
            tokens = ids[row, :length].tolist()
            places = [at for at, token in enumerate(tokens) if token not in special]
            count = min(len(places), max(1, round(_MASKED_SHARE * len(places))))
            masked = random.Random(repr(tokens)).sample(places, count)
            batch["targets"][row, masked] = ids[row, masked]
            ids[row, masked] = self.tokenizer.mask_token_id
        return batch

    def count_positions(self) -> int:
        return sum(int((batch["targets"] != _IGNORED).sum()) for batch in self.inputs)

    def predict(self, model: Any, rows: slice, batch: Batch) -> Iterator[Prediction]:
        targets = batch.pop("targets")
        output = model(**batch, output_hidden_states=self.pooled is not None)
        if self.pooled is not None:
            self.pooled[rows.start] = pool(output.hidden_states[-1], batch["attention_mask"])

        for row, wanted in zip(output.logits, targets.to(output.logits.device), strict=True):
            yield row[wanted != _IGNORED], wanted[wanted != _IGNORED]

    def evaluate(self, model: Any) -> dict[str, Any]:
        own = copy.copy(self)  # as several plans may be under way
        own.pooled = {}
        results = Scoring.evaluate(own, model)
        return results | {"embeddings": torch.cat([own.pooled[rows.start] for rows in self.groups])}


class SequenceModel(_TextSide, writing.Following):
    """Scored on the data's answers, or else along what the baseline writes."""

    packing = "single"

    def __init__(self, setup: Setup, samples: list[Sample]) -> None:
        super().__init__(setup, samples)
        self._answers = [self._answer(sample) for sample in samples if sample.answer]
        if len(self._answers) < len(samples):
            which = "Not every sample has an answer" if self._answers else "The data has no answers"
            self.notes[f"{which}, so the perplexity is that of the baseline's own output."] = None
            self._answers = []

    def templated(self, sample: Sample) -> str | None:
        if not self.tokenizer.chat_template or not sample.chat:
            return None
        chat = json.loads(sample.chat)[: None if sample.answer is None else -1]
        return text.through_template(self.tokenizer, chat, sample.tools, asks=True)

    def texts_of(self, sample: Sample) -> tuple[str, None]:
        return sample.prompt(), None

    def prepare(self, group: list[Sample]) -> Mapping[str, Any]:
        return self.pad([{"input_ids": self.encode(sample)["input_ids"]} for sample in group])

    def show(self, sample: Sample) -> str:
        return super().show(sample) if sample.tokens else self.templated(sample) or sample.prompt()

    def _answer(self, sample: Sample) -> torch.Tensor:
        ids = self.tokenizer(text_target=sample.answer, verbose=False)["input_ids"]
        if len(ids) > self.limit:
            self.note_cut(sample, self.limit)
        return torch.tensor(ids[: self.limit])

    def tensors(self) -> Iterator[torch.Tensor]:
        return itertools.chain(super().tensors(), self._answers)

    def most_written(self) -> int:
        return self.setup.generate or _USUAL_WRITTEN

    def count_positions(self) -> int:
        return sum(map(len, self._answers)) or super().count_positions()

    def predict(self, model: Any, rows: slice, batch: Batch) -> Iterator[Prediction]:
        if not (answers := self._answers[rows]):
            yield from super().predict(model, rows, batch)
            return

        labels = pad_sequence(answers, batch_first=True, padding_value=_IGNORED)
        logits = model(**batch, labels=labels.to(self.setup.device), use_cache=False).logits
        for row, answer in zip(logits, answers, strict=True):
            yield row[: len(answer)], answer

    def evaluate(self, model: Any) -> dict[str, Any]:
        written = {"text": self.write(model)} if self.setup.generate or not self._answers else {}
        return super().evaluate(model) | written

    def passes(self, model: Any) -> Iterator[dict[str, torch.Tensor]]:
        return (Scoring if self._answers else writing.Following).passes(self, model)
