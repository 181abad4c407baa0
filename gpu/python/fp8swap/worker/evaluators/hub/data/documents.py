"""Records from JSON and JSON Lines."""

import json
from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import IO, Any

from ....faults import Refusal
from .chats import is_chat
from .columns import STRUCTURED_NAMES, known_names, plain_name
from .source import Records, Source
from .tables import Opener

# A longer document is streamed.
_MOST_CHARACTERS = 1 << 24


def _numbered(values: Iterable[Any]) -> Records:
    return ((f"record {number}", value) for number, value in enumerate(values, 1))


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict | str | list)


def _choose_member(tables: list[str], others: list[str], source: Source) -> str:
    for name in others:
        source.remark("Members beside the list of records are not used", name)
    is_plain = len(tables) == 1 and source.split is None
    return tables[0] if is_plain else source.choose_split(tables)


def _from_columns(columns: dict[str, Any]) -> list[Any] | None:
    """The rows of a table that was saved a column at a time, as pandas does."""
    values = list(columns.values())
    if all(isinstance(v, list) and len(v) == len(values[0]) for v in values):
        return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]
    if all(isinstance(v, dict) and v.keys() == values[0].keys() for v in values):
        return [{name: column[key] for name, column in columns.items()} for key in values[0]]
    return None


def _unwrap(document: Any, source: Source) -> list[Any]:
    if not isinstance(document, dict):
        is_many = isinstance(document, list) and not all(type(item) is int for item in document)
        return document if is_many and not is_chat(document) else [document]

    names = set(map(plain_name, document))
    if names & STRUCTURED_NAMES or any(map(is_chat, document.values())):
        return [document]
    if names & known_names(source):
        if (rows := _from_columns(document)) is not None:
            return rows
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [dict(zip(document["columns"], row, strict=True)) for row in document["data"]]

    tables = [name for name, value in document.items() if _is_table(value)]
    texts = {plain_name(name) for name, value in document.items() if isinstance(value, str)}
    has_records = any(isinstance(document[name][0], dict) for name in tables)
    if tables and (has_records or not texts & known_names(source)):
        others = [name for name in document if name not in tables]
        return document[_choose_member(tables, others, source)]

    if document and all(isinstance(value, dict) for value in document.values()):
        is_keyed = len(document) > 1 and not names & known_names(source)
        if is_keyed or len(document) == 1:
            values = list(document.values())
            return values if is_keyed else _unwrap(values[0], source)
    return [document]


def _as_utf8(file: IO[str]) -> SimpleNamespace:
    return SimpleNamespace(read=lambda size: file.read(size).encode())


def _stream(opener: Opener, source: Source) -> Iterator[Any]:
    """The items of a large list. In an object, the split's list is taken, or else the first."""
    import ijson

    try:
        with opener() as file:
            for prefix, event, _ in ijson.parse(_as_utf8(file)):
                if event == "start_array" and source.split in (None, prefix):
                    break
            else:
                raise Refusal(f"{source.name} has no such list of records. Save it as JSON Lines.")

        if prefix:
            source.split_read = prefix
            source.remark("Only one list is read; --data-split chooses another", prefix)
        with opener() as file:
            yield from ijson.items(_as_utf8(file), f"{prefix}.item".lstrip("."), use_float=True)
    except ijson.JSONError as error:
        reason = str(error).partition("\n")[0]
        raise Refusal(f"{source.name} is not JSON: {reason} Save it as JSON Lines.") from None


def _parse(text: str, first_line: int, source: Source) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}"
        found = text[error.pos : error.pos + 20].strip()
        raise source.refusal(
            place, f"is not JSON: {error.msg} at '{found}'. Correct or remove it."
        ) from None


def filled_lines(opener: Opener) -> Iterator[tuple[int, str]]:
    """Those that are not blank, with their numbers."""
    with opener() as file:
        for number, line in enumerate(file, 1):
            if line := line.strip().lstrip("\ufeff"):
                yield number, line


def is_record(line: str) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except ValueError:
        return False


def _is_json_lines(head: str) -> bool:
    first, _, rest = head.lstrip().partition("\n")
    try:
        json.loads(first)
    except ValueError:
        return False
    return bool(rest.strip())


def read(opener: Opener, source: Source) -> Records:
    with opener() as file:
        head = file.read(_MOST_CHARACTERS)

    if not head.strip() or _is_json_lines(head):
        return ((f"line {at}", _parse(line, at, source)) for at, line in filled_lines(opener))
    if len(head) == _MOST_CHARACTERS:
        return _numbered(_stream(opener, source))
    return _numbered(_unwrap(_parse(head, 1, source), source))
