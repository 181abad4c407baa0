"""Records from CSV and TSV. Python's reader is used, since pyarrow's drops faulty quotes unseen."""

import csv
import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import IO, Any

from ....faults import Refusal
from .columns import known_names, plain_name
from .source import Records, Source

Opener = Callable[[], AbstractContextManager[IO[str]]]

_DELIMITERS = "\t,;|"
_ONE_COLUMN = "\x1f"  # a delimiter that no text holds
_HEAD_CHARACTERS = 1 << 21
_MOST_TITLE_LINES = 30
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|(sum):?", re.IGNORECASE)


def _reader(lines: Iterable[str], delimiter: str, **options: Any) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, **options)


def _split(line: str, known: set[str]) -> tuple[str, list[str]]:
    """At the delimiter that gives the most known names, or else the most cells."""
    splits = [(each, next(_reader([line], each))) for each in (_ONE_COLUMN, *_DELIMITERS)]
    return max(splits, key=lambda pair: (len(known & {*map(plain_name, pair[1])}), len(pair[1])))


def is_header(line: str, source: Source) -> bool:
    """Whether a line of a file that has no table's suffix names several known columns."""
    known = known_names(source)
    return len(known.intersection(map(plain_name, _split(line[:4096] + "\n", known)[1]))) > 1


def _find_header(lines: list[str], source: Source) -> int | None:
    """The first line, unless that is a title: then the first that is no part of a title's table."""
    known = known_names(source)
    filled = [
        number
        for number, line in enumerate(lines[:_MOST_TITLE_LINES])
        if line.strip(f" \n{_DELIMITERS}") and not re.fullmatch(r"sep=.\n", line)
    ]
    for number in filled:
        delimiter, names = _split(lines[number], known)
        above = [next(_reader([lines[at]], delimiter)) for at in filled if at < number]
        is_apart = not above or number - 1 not in filled
        is_wider = all(sum(map(bool, cells)) <= 1 for cells in above) and len(names) > 1
        if known & {*map(plain_name, names)} and (is_apart or is_wider) and _are_names(names):
            return number
    return next(iter(filled), None)


def _are_names(cells: list[str]) -> bool:
    """Other than a row of data, such as "How do I reset it,question"."""
    is_plain = all(len(cell.split()) <= 3 and not _NUMBER.fullmatch(cell) for cell in cells)
    return is_plain or "text" in map(plain_name, cells)


def _check_header(names: list[str], rows: list[list[str]], source: Source) -> None:
    known, spellings = known_names(source), list(map(plain_name, names))
    for at, spelling in enumerate(spellings):
        if spelling in spellings[:at] and spelling in known:
            raise Refusal(f"{source.name} has two columns named '{names[at]}'. Rename one.")

    # A name that stands again in its own column is more likely a label.
    recurs = any(
        row != names and name in known and name != "text" and plain_name(cell) == name
        for row in rows
        for name, cell in zip(spellings, row, strict=False)
    )
    is_sentence = len(names) == 1 and " " in names[0] and not known & {*spellings[0].split("_")}
    is_certain = source.chosen_columns or len(known.intersection(spellings)) > 1
    if not is_certain and (recurs or is_sentence or not _are_names(names)):
        raise Refusal(
            f"Is the first line of {source.name}, '{','.join(names)[:60]}', a header or a sample? "
            "If it is a header, name the text's column with --column. If not, add a header."
        )


def _has_quoting(lines: list[str], delimiter: str) -> bool:
    """Many TSV files have none: each line is a full row, and its quotes are part of the text."""
    if delimiter != "\t" or len({line.count("\t") for line in lines if line.strip()}) > 1:
        return True
    try:
        return len(list(_reader(lines, delimiter, strict=True))) == len(lines)
    except csv.Error:
        return False


def _rows(reader: Any, first: int, source: Source) -> Iterator[tuple[str, list[str]]]:
    """Those that are not empty, with the line that each starts on."""
    place = f"line {first}"
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield place, row
            place = f"line {first + reader.line_num}"
    except csv.Error as error:
        fault = f'has faulty quotes ({error}). Write a quote inside a quoted text as "".'
        raise source.refusal(place, fault) from None


def _numbers(row: list[str]) -> dict[int, float]:
    cells = enumerate(map(str.strip, row))
    return {at: float(cell.replace(",", ".")) for at, cell in cells if _NUMBER.fullmatch(cell)}


def _is_totals(row: list[str], sums: Counter[int], place: str, source: Source) -> bool:
    """For the last row. It must say so in its one word, and its numbers must be the sums."""
    numbers = _numbers(row)
    words = [cell.strip() for at, cell in enumerate(row) if cell.strip() and at not in numbers]
    if len(row) < 2 or len(words) != 1 or not (word := _TOTAL.fullmatch(words[0])):
        return False

    adds_up = all(math.isclose(number, sums[at], rel_tol=1e-6) for at, number in numbers.items())
    if adds_up == bool(word[2]):
        raise source.refusal(
            place, "may be a row of totals. Remove it, or move it up if it is a sample."
        )
    return adds_up


def _record(row: list[str], names: list[str], place: str, source: Source) -> dict[str, str]:
    if any(map(str.strip, row[len(names) :])):
        raise source.refusal(
            place,
            f"has {len(row)} fields, but the header has {len(names)}. "
            "Put each text that holds the delimiter in double quotes.",
        )
    if len(row) < len(names):
        source.remark("Rows with fewer fields than the header are read as far as they go", place)
    return dict(itertools.zip_longest(names, row[: len(names)], fillvalue=""))


def read(opener: Opener, source: Source) -> Records:
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 30))
    with opener() as file:
        head = [line.replace("\0", "") for line in file.readlines(_HEAD_CHARACTERS)]
        if (start := _find_header(head, source)) is None:
            return

        for number, line in enumerate(head[:start], 1):
            if line.strip(f" \n{_DELIMITERS}") and not line.startswith("sep="):
                source.remark("Lines above the header are not used", f"line {number}")

        delimiter, header = _split(head[start], known_names(source))
        names = [name.strip() or f"column {at}" for at, name in enumerate(header, 1)]
        _check_header(header, list(_reader(head[start + 1 :], delimiter)), source)

        quoting = csv.QUOTE_MINIMAL if _has_quoting(head[start:], delimiter) else csv.QUOTE_NONE
        body = itertools.chain(head[start + 1 :], (line.replace("\0", "") for line in file))
        rows = _rows(_reader(body, delimiter, quoting=quoting, strict=True), start + 2, source)
        sums: Counter[int] = Counter()
        for (place, row), (_, following) in itertools.pairwise(itertools.chain(rows, [("", [])])):
            if not following and _is_totals(row, sums, place, source):
                source.remark("A last row of totals is left out", place)
            elif row == header and len(row) > 1:
                source.remark("Lines that repeat the header are left out", place)
            else:
                sums.update(_numbers(row))
                yield place, _record(row, names, place, source)
