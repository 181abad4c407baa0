"""Greedy decoding, and scoring along what the baseline wrote."""

from collections.abc import Iterator
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from ....._evaluation import choices
from ....._evaluation.texts import Texts
from .scoring import Prediction, Scoring
from .task import Batch

# A checkpoint's own settings may ask for sampling, beams, penalties or a compiled model.
_GREEDY = {
    "do_sample": False,
    "num_beams": 1,
    "num_return_sequences": 1,
    "repetition_penalty": 1.0,
    "no_repeat_ngram_size": 0,
    "min_length": 0,
    "use_cache": True,
    "disable_compile": True,
    "return_dict_in_generate": True,
}


def _generate(model: Any, batch: Batch, count: int, tokenizer: Any) -> list[list[int]]:
    """The new tokens of each row, up to its end. An encoder-decoder's begin with its start."""
    is_paired = getattr(model.config, "is_encoder_decoder", False)
    ends = model.generation_config.eos_token_id
    ends = ends if isinstance(ends, list) else [ends]
    padding = {} if is_paired else {"pad_token_id": tokenizer.pad_token_id}
    sequences = model.generate(**batch, **_GREEDY, **padding, max_new_tokens=count).sequences

    rows = sequences[:, 0 if is_paired else batch["input_ids"].size(1) :].tolist()
    lengths = (
        next((at + 1 for at in range(int(is_paired), len(row)) if row[at] in ends), len(row))
        for row in rows
    )
    return [row[:length] for row, length in zip(rows, lengths, strict=True)]


def generate_all(task: Any, model: Any, count: int, inputs: Any = None) -> list[list[int]]:
    def work(_: slice, batch: Batch) -> list[list[int]]:
        return _generate(model, batch, count, task.tokenizer)

    return [row for rows in task.each_batch(model, work, inputs, "Generating text") for row in rows]


def as_texts(tokenizer: Any, tokens: list[list[int]], prompts: list[str]) -> Texts:
    return Texts(tokenizer.batch_decode(tokens, skip_special_tokens=True), prompts, tokens)


class Following(Scoring):
    """An encoder-decoder that is scored along the baseline's output, where KL is most telling."""

    tokenizer: Any
    writes = True

    def most_written(self) -> int:
        raise NotImplementedError

    def write(self, model: Any) -> Texts:
        sequences = generate_all(self, model, self.most_written())
        tensors = {str(at): torch.tensor(tokens) for at, tokens in enumerate(sequences)}
        choices.made.setdefault(self.key, tensors)

        prompts = [self.show(sample) for sample in self.samples]
        return as_texts(self.tokenizer, [tokens[1:] for tokens in sequences], prompts)

    def count_positions(self) -> int:
        return sum(len(tokens) - 1 for tokens in choices.made[self.key].values())

    def predict(self, model: Any, rows: slice, batch: Batch) -> Iterator[Prediction]:
        sequences = list(choices.made[self.key].values())[rows]
        given = pad_sequence([tokens[:-1] for tokens in sequences], batch_first=True)
        logits = model(
            **batch, decoder_input_ids=given.to(self.setup.device), use_cache=False
        ).logits
        for row, tokens in zip(logits, sequences, strict=True):
            yield row[: len(tokens) - 1], tokens[1:]

    def passes(self, model: Any) -> Iterator[dict[str, torch.Tensor]]:
        if self.key not in choices.made:
            with self.setup.without_emulation():
                self.write(model)
        return super().passes(model)
