"""Finds which column of a record plays which role."""

import functools
import itertools
import re
from typing import Any

from ....faults import Refusal
from .source import Source, listed

Roles = dict[str, str]  # from a role to its column

_CHATS = ("messages", "conversations", "conversation", "chat")
_TOKENS = ("input_ids", "token_ids", "tokens")
STRUCTURED_NAMES = {*_CHATS, *_TOKENS, "attention_mask", "token_type_ids"}

# In each list, the first that a record has is taken.
_TEXTS: tuple[str, ...] = ("text", *_CHATS, "instruction", "sentence", "content", "review")
_TEXTS += ("document", "article", "input", "inputs", "prompt", "question", "query", "problem")
_TEXTS += _TOKENS
_PAIRS = (
    ("sentence1", "sentence2"),
    ("premise", "hypothesis"),
    ("text", "text_pair"),
    ("text1", "text2"),
    ("text_a", "text_b"),
    ("sentence_a", "sentence_b"),
    ("question1", "question2"),
    ("anchor", "positive"),
    *itertools.product(
        ("question", "query"),
        ("passage", "context", "sentence", "document", "paragraph", "positive", "text"),
    ),
)
_LABELS = ("label", "labels", "target", "class", "sentiment", "category")
_IDS = ("id", "idx", "index", "column_1", "unnamed:_0")
_MEDIA = {"image": ("image", "img", "image_path"), "audio": ("audio", "audio_filepath", "wav")}
_FILES = ("file_name", "filename", "file", "path")
_TRANSCRIPTS = ("transcription", "transcript", "text", "sentence", "normalized_text")

# What goes with a column of text: for a role, the columns that may play it.
_REPLIES = ("output", "response", "completion", "answer", "solution", "chosen")
_COMPANIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "instruction": {"context": ("input", "context"), "answer": _REPLIES},
    **{name: {"answer": _REPLIES} for name in ("prompt", "question", "query", "problem")},
    **{
        name: {"answer": (*_REPLIES, "target", "targets")} for name in ("input", "inputs", "source")
    },
    **{name: {"mask": ("attention_mask",), "types": ("token_type_ids",)} for name in _TOKENS},
    **{name: {"answer": ("summary", "highlights")} for name in ("text", "article", "document")},
}

_CHOOSABLE = ("text", "pair", "answer", "label", "image", "audio")
_KNOWN = {*_TEXTS, *itertools.chain(*_PAIRS, *_MEDIA.values()), *_LABELS, *_IDS[:3], *_FILES}
_KNOWN |= {*_TRANSCRIPTS, *_REPLIES}


@functools.lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    return "_".join(name.lower().split())


def _chosen(source: Source) -> Roles:
    """Reads --column. Names with no role are the input, and then its pair."""
    roles: Roles = {}
    for word in source.chosen_columns:
        role, equals, name = word.partition("=")
        if not equals:
            role, name = source.medium if source.medium not in roles else "pair", word
        if role not in _CHOOSABLE or role in roles:
            raise Refusal(
                f"Cannot use --column {word}. It takes NAME or ROLE=NAME, "
                f"with each of these roles at most once: {', '.join(_CHOOSABLE)}."
            )
        roles[role] = name
    return roles


def known_names(source: Source) -> set[str]:
    return _KNOWN | {plain_name(name) for name in _chosen(source).values() if name}


def _is_words(value: Any) -> bool:
    """Text, and not a number or a date."""
    return isinstance(value, str) and not re.fullmatch(r"[-+\d\s.,:/eE%]*", value)


class _Finder:
    def __init__(self, record: dict[str, Any], source: Source, is_first: bool) -> None:
        self.record, self.source, self.is_first = record, source, is_first
        self.roles: Roles = {}

        # A nested column also goes by the last part of its name.
        self.columns = {plain_name(name).rpartition(".")[2]: name for name in reversed(record)}
        self.columns |= {plain_name(name): name for name in record}

    def take(self, role: str, names: tuple[str, ...]) -> None:
        free = (self.columns[name] for name in names if name in self.columns)
        if column := next((name for name in free if name not in self.roles.values()), None):
            self.roles.setdefault(role, column)

    def take_chosen(self) -> None:
        for role, name in _chosen(self.source).items():
            if not name or plain_name(name) in self.columns:
                self.roles[role] = self.columns[plain_name(name)] if name else ""
            elif self.source.is_for_calibration:
                continue
            elif self.is_first:
                raise Refusal(
                    f"{self.source.name} has no column '{name}'. "
                    f"Pass --column with one of: {listed(list(self.record))}."
                )
            else:
                self.roles[role] = ""

    def take_text(self) -> None:
        for first, second in _PAIRS:
            if not self.roles.keys() & {"text", "pair"} and {first, second} <= self.columns.keys():
                self.roles |= {"text": self.columns[first], "pair": self.columns[second]}
        if self.source.takes_answers and "target" in self.columns and "text" not in self.columns:
            self.take("text", ("source",))
        self.take("text", _TEXTS)

    def take_the_only_text(self) -> None:
        """Where no name is known, one column must stand out."""
        taken = {*self.roles.values(), *(self.columns.get(name) for name in _IDS)}
        others = [name for name in self.record if name not in taken]
        texts = [name for name in others if _is_words(self.record[name])]
        if len(texts) == 1 and all(isinstance(self.record[n], str | int | float) for n in others):
            others = texts
        if len(others) != 1 or not (texts or isinstance(self.record[others[0]], list)):
            raise Refusal(
                f"The first record of {self.source.name} has no column 'text', only "
                f"{listed(list(self.record))}. "
                "Pass --column NAME for the text, and a second --column for a pair."
            )
        self.roles["text"] = others[0]

    def take_companions(self) -> None:
        name = plain_name(self.roles.get("text", "")).rpartition(".")[2]
        if isinstance(self.record.get(self.columns.get("answer", "")), bool):
            self.take("label", ("answer",))

        for role, names in _COMPANIONS.get(name, {}).items():
            if role == "answer" and not self.source.takes_answers:
                # To a model that only reads, a reply is the second text of a pair.
                names = () if "pair" in self.roles else tuple(n for n in names if n in _REPLIES)
            self.take(role, names)
        if "answer" in self.roles or name in (*_CHATS, "instruction"):
            self.take("system", ("system", "system_prompt"))
            self.take("tools", ("tools",))


def find_roles(record: dict[str, Any], source: Source, is_first: bool) -> Roles:
    """The first record must have an input. A later one without it gets no such role."""
    finder = _Finder(record, source, is_first)
    finder.take_chosen()

    if source.medium == "text":
        finder.take_text()
        finder.take_companions()
    else:
        finder.take(source.medium, (*_MEDIA[source.medium], *_FILES))
        finder.take("answer", _TRANSCRIPTS if source.takes_answers else ())

    lists = [plain_name(name) for name, value in record.items() if isinstance(value, list)]
    finder.take("label", tuple(name for name in _LABELS if name not in lists))

    if source.medium not in finder.roles and is_first:
        if source.medium != "text":
            raise Refusal(
                f"{source.name} has no column '{source.medium}', which this model takes, only "
                f"{listed(list(record))}. Pass --column NAME, or --data with a folder."
            )
        finder.take_the_only_text()
    elif source.medium not in finder.roles:
        same = [name for name in record if source.used.get(name) == source.medium]
        finder.roles[source.medium] = same[0] if same else ""
    return {role: column for role, column in finder.roles.items() if column}
