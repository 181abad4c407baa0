"""Turns records into samples."""

import ast
import itertools
import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import chats
from .columns import STRUCTURED_NAMES, Roles, find_roles, plain_name
from .source import Records, Sample, Source

_SPELLED_CHAT = re.compile(r"""\s*\[\s*\{\s*["'](role|from|content|value)["']\s*:""")
_SPELLED_TOKENS = re.compile(r"\s*\[[\d,\s]+\]\s*")


def _flatten(record: dict[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Nested objects become columns such as `translation.en`. A stored file stays whole."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict) and "bytes" not in value:
            flat |= _flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def _is_missing(value: Any) -> bool:
    return value is None or value != value or value == "" or value == []


@dataclass
class _Row:
    place: str
    record: dict[str, Any]
    roles: Roles
    source: Source
    is_bare: bool  # a line of text, which has no cells

    def value(self, role: str) -> Any:
        """A table's cell may hold a list, as JSON or as pandas prints it."""
        column = self.roles.get(role)
        value = None if column is None else self.record[column]
        if column is None or not isinstance(value, str) or not value.lstrip().startswith("["):
            return value

        is_structured = plain_name(column) in STRUCTURED_NAMES
        if is_structured and _SPELLED_TOKENS.fullmatch(value):
            return list(map(int, re.findall(r"\d+", value)))
        if not _SPELLED_CHAT.match(value) or self.is_bare:
            return value
        try:
            return json.loads(value) if '"' in value.partition(":")[0] else ast.literal_eval(value)
        except (ValueError, SyntaxError):
            raise self.source.refusal(
                self.place, f"has messages in '{column}' that are not JSON. Save it as JSON Lines."
            ) from None

    def text(self, role: str) -> str:
        value = self.value(role)
        if _is_missing(value):
            return ""
        if isinstance(value, list | dict | bytes):
            raise self.source.refusal(
                self.place,
                f"has a {type(value).__name__} in '{self.roles[role]}', which is not text, "
                "messages or token ids. Choose another with --column, or give a record one text.",
            )

        text = str(value).strip()
        if not text.isascii():
            text = unicodedata.normalize("NFC", text.encode(errors="replace").decode())
            if "\N{NO-BREAK SPACE}" in text:
                self.source.remark("No-break spaces are kept, and are other tokens", self.place)
        return text

    def label(self) -> str | None:
        return self.text("label") or None

    def turns(self, role: str, speaker: str) -> list[chats.Message]:
        if chats.is_chat(value := self.value(role)):
            return chats.messages(value, self.place, self.source)
        return [{"role": speaker, "content": text}] if (text := self.text(role)) else []

    def chat_sample(self) -> Sample:
        """Its text is what comes before the last reply."""
        asked = self.turns("text", "user")
        if extra := "\n\n".join(filter(None, map(self.text, ("context", "pair")))):
            asked = asked or [{"role": "user", "content": ""}]
            asked[-1]["content"] = f"{asked[-1]['content']}\n\n{extra}".strip()

        replies = self.turns("answer", "assistant")
        repeats = replies[: len(asked)] == asked  # as in preference data
        chat = [*self.turns("system", "system"), *([] if repeats else asked), *replies]
        if not asked:
            return Sample()

        has_reply = len(chat) > 1 and chat[-1]["role"] == "assistant"
        return Sample(
            chats.as_text(chat[:-1] if has_reply else chat),
            answer=chat[-1]["content"] if has_reply else None,
            label=self.label(),
            chat=json.dumps(chat, default=str),
            tools=self.tools(),
        )

    def tools(self) -> str | None:
        tools = self.value("tools")
        try:
            tools = json.loads(tools) if isinstance(tools, str) and tools else tools
        except ValueError:
            fault = f"has tools in '{self.roles['tools']}' that are not JSON. Correct them."
            raise self.source.refusal(self.place, fault) from None
        return None if _is_missing(tools) else json.dumps(tools, default=str)

    def unmasked(self, role: str) -> tuple[int, ...]:
        """The token ids or their types, without the padding."""
        values, mask = self.value(role) or [], self.value("mask")
        if not values or _is_missing(mask):
            return tuple(values)
        if not isinstance(mask, list) or len(mask) != len(values):
            fault = "has an attention_mask that does not have one entry for each token. Correct it."
            raise self.source.refusal(self.place, fault)
        return tuple(itertools.compress(values, mask))

    def text_sample(self) -> Sample:
        value = self.value("text")
        if isinstance(value, list) and value and all(type(item) is int for item in value):
            tokens, types = self.unmasked("text"), self.unmasked("types")
            return Sample(tokens=tokens, token_types=types, label=self.label())
        if chats.is_chat(value) or self.roles.keys() & {"answer", "context", "system"}:
            return self.chat_sample()

        pair = self.text("pair") if "pair" in self.roles else None
        return Sample(self.text("text"), pair, label=self.label())

    def media_sample(self) -> Sample:
        """A path in a table is relative to the table."""
        media = self.value(self.source.medium)
        if isinstance(media, dict):
            media = media["bytes"] or media.get("path")
        elif not isinstance(media, Path | bytes) and (media := self.text(self.source.medium)):
            home = Path(self.source.name)
            media = (home if home.is_dir() else home.parent) / media.replace("\\", "/")
        return Sample(answer=self.text("answer") or None, label=self.label(), media=media or None)


def samples_of(records: Records, source: Source) -> Iterator[Sample]:
    layouts: dict[tuple[str, ...], tuple[Roles, list[str]]] = {}
    for place, value in records:
        is_bare = not isinstance(value, dict)
        record = {"text": value} if is_bare else _flatten(value)
        if (names := tuple(record)) not in layouts:
            roles = find_roles(record, source, is_first=not source.used)
            wanted = {
                n: role for role, n in roles.items() if role != "label" or source.takes_labels
            }
            source.used |= {} if is_bare else wanted
            layouts[names] = roles, [name for name in names if name not in wanted]

        roles, spare = layouts[names]
        for name in spare:
            if name not in source.unused and not _is_missing(record[name]):
                source.unused[name] = None

        if isinstance(value, str) and _SPELLED_CHAT.match(value):
            source.remark("Lines that print messages are read as text; use JSON Lines", place)

        row = _Row(place, record, roles, source, is_bare)
        sample = row.text_sample() if source.medium == "text" else row.media_sample()
        if sample.text or sample.tokens or sample.media:
            yield sample
        else:
            source.remark(f"Rows with no {source.medium} are left out", place)
