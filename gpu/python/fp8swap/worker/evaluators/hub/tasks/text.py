"""Samples as tokens: alone, through the chat template, or packed into windows."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import jinja2

from ....faults import Refusal
from ..data.source import Sample
from .task import Setup, Task

Encoding = dict[str, list[int]]

_USUAL_TOKENS = 512
_CHARACTERS_AT_A_TIME = 1 << 16
_LONGEST_TEXT = 1 << 18  # that a tokenizer gets, as it takes some 200 bytes for each character


def most_tokens(setup: Setup) -> int | None:
    """What the model takes, where it has a limit."""
    positions = getattr(setup.config.get_text_config(), "max_position_embeddings", None) or 0
    if positions <= 0:
        return None

    # RoBERTa and its kin keep two positions for themselves.
    stated = getattr(setup.processor, "model_max_length", positions)
    return stated if positions - 2 <= stated <= positions else positions


def token_limit(setup: Setup) -> int:
    most = most_tokens(setup)
    if most and setup.length > most:
        raise Refusal(f"{setup.name} takes at most {most:,} tokens. Pass --length {most} or less.")
    limits = _USUAL_TOKENS, setup.processor.model_max_length, setup.embedding.most_tokens, most
    return setup.length or min(filter(None, limits))


def through_template(
    tokenizer: Any, chat: list[dict[str, Any]], tools: str | None, asks: bool = False
) -> str:
    options = {"tools": json.loads(tools)} if tools else {}
    try:
        return str(
            tokenizer.apply_chat_template(
                chat, tokenize=False, add_generation_prompt=asks, **options
            )
        )
    except (jinja2.TemplateError, TypeError) as error:
        roles = ", ".join(message["role"] for message in chat[:6])
        raise Refusal(
            f"The model's chat template refuses a conversation of {roles}: {error}. "
            "Change or remove such conversations."
        ) from None


def tokenize(tokenizer: Any, text: str, is_special: bool = False) -> list[int]:
    return list(tokenizer(text, add_special_tokens=is_special, verbose=False)["input_ids"])


def special_ends(tokenizer: Any) -> tuple[list[int], list[int]]:
    """The tokens that go before and after a text."""
    bare, full = tokenize(tokenizer, "a"), tokenize(tokenizer, "a", is_special=True)
    start = next((at for at in range(len(full)) if full[at : at + len(bare)] == bare), 0)
    return full[:start], full[start + len(bare) :]


def _running_tokens(tokenizer: Any, samples: Iterable[Sample]) -> Iterator[list[int]]:
    """An empty line stands between texts. Token ids and conversations have their own ends."""
    text = ""
    for sample in samples:
        if sample.tokens:
            yield tokenize(tokenizer, text) + list(sample.tokens)
            text = ""
        elif sample.chat and tokenizer.chat_template:
            text += through_template(tokenizer, json.loads(sample.chat), sample.tools)
        else:
            text += sample.whole() + "\n\n"

        start = 0
        while len(text) - start > _LONGEST_TEXT:
            end = start + _CHARACTERS_AT_A_TIME
            end = max(text.rfind(" ", start + 1, end), 0) or end
            yield tokenize(tokenizer, text[start:end])
            start = end
        text = text[start:]

        if len(text) > _CHARACTERS_AT_A_TIME:
            yield tokenize(tokenizer, text)
            text = ""
    yield tokenize(tokenizer, text.rstrip())


def pack(setup: Setup, samples: Iterable[Sample], notes: dict[str, None]) -> Iterator[Sample]:
    """Windows of exactly `length` tokens, the special ones at their ends included."""
    before, after = special_ends(setup.processor)
    size = token_limit(setup) - len(before) - len(after)
    if size < 1 or setup.length < 2:
        raise Refusal(f"--length {setup.length} leaves no room for text. Pass a greater one.")

    waiting: list[int] = []
    count = 0
    for tokens in _running_tokens(setup.processor, samples):
        waiting += tokens
        start = 0
        while True:
            start += len(before) * (waiting[start : start + len(before)] == before)  # a text's own
            if len(waiting) - start < size:
                break
            yield Sample(tokens=(*before, *waiting[start : start + size], *after))
            start, count = start + size, count + 1
        del waiting[:start]

    if not count:
        raise Refusal(
            f"The data has only {len(waiting):,} tokens, too few for one window of "
            f"--length {setup.length}. Give more text, or a smaller length."
        )
    if waiting:
        notes[f"The data's last {len(waiting):,} tokens fill no window, and are not used."] = None


class TextTask(Task):
    def __init__(self, setup: Setup, samples: list[Sample]) -> None:
        self.tokenizer, self.limit = setup.processor, token_limit(setup)
        self._ends = special_ends(self.tokenizer)
        super().__init__(setup, samples)

    def texts_of(self, sample: Sample) -> tuple[str, str | None]:
        """What the tokenizer gets, where there is no chat template: one text, or a pair."""
        return sample.text, sample.answer if sample.pair is None else sample.pair

    def templated(self, sample: Sample) -> str | None:
        if sample.chat and self.tokenizer.chat_template:
            return through_template(self.tokenizer, json.loads(sample.chat), sample.tools)
        if sample.chat and self.writes:
            self.notes["The model has no chat template, so turns are joined as plain text."] = None
        return None

    def note_cut(self, sample: Sample, limit: int) -> None:
        can_grow = limit < (most_tokens(self.setup) or 1 << 30) and limit == self.limit
        what = f"are cut at {limit:,} tokens." + " --length changes that." * can_grow
        self.cut.setdefault(what, set()).add(sample)

    def given_tokens(self, sample: Sample) -> list[int]:
        """The sample's own ids, if they are fit for this model."""
        size = getattr(self.setup.config.get_text_config(), "vocab_size", len(self.tokenizer))
        if stranger := next((token for token in sample.tokens if not 0 <= token < size), 0):
            raise Refusal(
                f"The data has the token id {stranger}, but the model has only {size:,} "
                "tokens. Give text, or ids from this model's tokenizer."
            )

        tokens, pad = list(sample.tokens), self.tokenizer.pad_token_id
        ends = tokens[:2], tokens[-2:]
        is_padded = pad in self.tokenizer.all_special_ids and [pad, pad] in ends
        if is_padded and not self.setup.length:
            raise Refusal(
                "The data's token ids are padded, which would be measured as if it were text. "
                "Add their attention_mask as a column, or save them without padding."
            )
        return tokens

    def once_marked(self, encoding: Mapping[str, Any]) -> Encoding:
        """A text that spells out its first or last special tokens does not get them twice."""
        (before, after), ids = self._ends, encoding["input_ids"]
        start = len(before) * (ids[: 2 * len(before)] == before * 2)
        end = len(ids) - len(after) * (ids[len(ids) - 2 * len(after) :] == after * 2)
        return {name: values[start:end] for name, values in encoding.items()}

    def encode(self, sample: Sample) -> Encoding:
        if sample.tokens:
            if len(sample.tokens) > self.limit:
                self.note_cut(sample, self.limit)
            given = {"input_ids": self.given_tokens(sample)}
            if sample.token_types and "token_type_ids" in self.tokenizer.model_input_names:
                given["token_type_ids"] = list(sample.token_types)
            return {name: values[: self.limit] for name, values in given.items()}

        chat = self.templated(sample)
        texts: Iterable[str | None] = self.texts_of(sample) if chat is None else (chat,)
        most = max(_LONGEST_TEXT, 32 * self.limit)
        texts = [text and text[:most] for text in texts]
        options = {"add_special_tokens": chat is None, "return_attention_mask": False}
        encoding = self.tokenizer(*texts, **options, verbose=False)
        if len(encoding["input_ids"]) > self.limit:
            self.note_cut(sample, self.limit)
            encoding = self.tokenizer(*texts, **options, truncation=True, max_length=self.limit)
        return self.once_marked(encoding) if chat is None else dict(encoding)

    def pad(self, encodings: list[Encoding], side: str = "right") -> dict[str, Any]:
        self.tokenizer.padding_side = side
        return dict(self.tokenizer.pad(encodings, return_attention_mask=True, return_tensors="pt"))

    def prepare(self, group: list[Sample]) -> Mapping[str, Any]:
        return self.pad([self.encode(sample) for sample in group])

    def show(self, sample: Sample) -> str:
        if sample.tokens:
            return str(self.tokenizer.decode(sample.tokens))
        return self.templated(sample) or sample.whole()
