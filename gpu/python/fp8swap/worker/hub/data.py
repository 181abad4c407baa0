"""Reads `--data`: text, CSV, TSV or JSON Lines as people save them, or a folder of images."""

import codecs
import csv
import io
import json
import re
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

from ..faults import Refusal

DEFAULT_NAME = "Python's documentation (pydoc_data.topics)"

_TEXT_COLUMNS = ("text", "sentence", "content", "review", "document", "input", "prompt", "question")
_PAIR_COLUMNS = (("sentence1", "sentence2"), ("premise", "hypothesis"), ("text", "text_pair"))
_LABEL_COLUMNS = ("label", "labels", "target", "class", "sentiment", "category")
_IMAGES = {".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm"}


@dataclass
class Sample:
    text: str = ""
    pair: str | None = None
    image: Path | None = None
    label: str | None = None


def default_texts() -> list[Sample]:
    """Paragraphs of prose, spread evenly through the whole."""
    paragraphs = (part for name in sorted(topics) for part in topics[name].split("\n\n"))
    prose = dict.fromkeys(" ".join(p.split()) for p in paragraphs if re.match(r"[A-Z][a-z]", p))
    texts = [text for text in prose if len(text) > 300]
    return [Sample(text) for start in range(8) for text in texts[start::8]]


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", errors="replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")


def _from_record(record: dict[str, Any], where: str) -> Sample:
    fields = {str(k).strip().lower(): v for k, v in record.items() if k is not None}
    labels = [str(fields[k]).strip() for k in _LABEL_COLUMNS if fields.get(k) not in (None, "")]
    label = labels[0] if labels else None
    for first, second in _PAIR_COLUMNS:
        if first in fields and second in fields:
            return Sample(str(fields[first] or ""), str(fields[second] or ""), label=label)

    others = [name for name in fields if name not in (*_LABEL_COLUMNS, "id", "idx", "index", "")]
    names = [name for name in _TEXT_COLUMNS if name in fields] or others * (len(others) == 1)
    if not names:
        raise Refusal(f"{where} has no column 'text', only {', '.join(fields)}. Rename one.")
    return Sample(str(fields[names[0]] or ""), label=label)


def _from_table(text: str, path: Path) -> list[Sample]:
    text = re.sub(r"\A(\s*\n|sep=.\n)+", "", re.sub(r"\r\n?", "\n", text))
    heading = re.sub(r'"[^"]*"', "", text.partition("\n")[0])

    # A heading with no delimiter is of one column, which a tab is the least likely to cut.
    delimiter = max("\t,;|", key=heading.count)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))

    def read(**options: Any) -> list[dict[str, Any]]:
        return list(csv.DictReader(io.StringIO(text, newline=""), delimiter=delimiter, **options))

    try:
        records = read(strict=True, skipinitialspace=True)
    except csv.Error:  # quotes that are only text, as in GLUE's files
        records = read(quoting=csv.QUOTE_NONE)
    return [_from_record(record, str(path)) for record in records]


def _from_json(text: str, path: Path) -> list[Sample]:
    is_one_list = text.lstrip().startswith("[")
    samples = []
    for number, line in enumerate([text] if is_one_list else re.split(r"\r\n?|\n", text), 1):
        where = f"{path}, line {number},"
        try:
            records = (
                json.loads(line) if is_one_list else [json.loads(line)] if line.strip() else []
            )
        except ValueError as error:
            raise Refusal(f"{where} is not JSON: {error}. Mend or remove it.") from None
        samples += [
            _from_record(r, where) if isinstance(r, dict) else Sample(str(r)) for r in records
        ]
    return samples


def read_texts(path: Path) -> list[Sample]:
    try:
        text = _decode(path.read_bytes())
    except OSError as error:
        raise Refusal(
            f"Cannot read {path}: {error.strerror}. This model takes a file of text."
        ) from None

    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        samples = _from_table(text, path)
    elif suffix in (".jsonl", ".ndjson", ".json"):
        samples = _from_json(text, path)
    elif "\0" in text:
        raise Refusal(f"{path} is not text. Save it as text, CSV, TSV or JSON Lines.")
    else:
        samples = [Sample(line.strip()) for line in text.splitlines()]

    if not (samples := [sample for sample in samples if sample.text.strip()]):
        raise Refusal(f"{path} has no text in it. Give one sample a line or row.")
    return samples


def read_images(folder: Path) -> list[Sample]:
    """A subfolder's name is its images' label. Labels take turns, so a few samples span them."""
    groups: dict[Path, list[Path]] = {}
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in _IMAGES and not path.name.startswith("."):
            groups.setdefault(path.parent, []).append(path)
    if not groups:
        raise Refusal(f"There are no images in {folder}. Pass --data with a folder of them.")

    turns = sorted((turn, path) for paths in groups.values() for turn, path in enumerate(paths))
    return [Sample(image=p, label=p.parent.name if p.parent != folder else None) for _, p in turns]
