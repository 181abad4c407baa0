"""Chooses the reader for a source."""

import functools
from collections.abc import Iterator
from pathlib import Path

from ....faults import Refusal
from . import documents, files, folders, stores, tables
from .records import samples_of
from .source import Records, Sample, Source

_TABLES = {".csv", ".tsv", ".tab"}
_DOCUMENTS = {".json", ".jsonl", ".ndjson"}
_STORES = {".parquet", ".pq", ".arrow"}
_MEDIA = folders.SUFFIXES["image"] | folders.SUFFIXES["audio"]


def _read_text_file(path: Path, source: Source) -> Records:
    opener = functools.partial(files.open_text, path, files.encoding_of(path, source.encoding))
    with opener() as file:
        head = file.read(1 << 20)

    suffix, first = files.suffix_of(path), head.lstrip().partition("\n")[0]
    if first.count("\0") > 1 and first.rstrip("\0").count("\0"):
        raise Refusal(
            f"{path} is not text, or is UTF-16 with no byte-order mark. "
            "Save it as UTF-8 text, CSV or JSON Lines, or pass --encoding."
        )
    if first.startswith("```") and suffix in _TABLES | _DOCUMENTS:
        raise Refusal(f"{path} is inside a Markdown code fence. Remove the lines with ```.")

    if suffix in _DOCUMENTS or (suffix not in _TABLES and documents.is_record(first)):
        return documents.read(opener, source)
    if suffix in _TABLES or tables.is_header(first, source):
        return tables.read(opener, source)
    return ((f"line {at}", line) for at, line in documents.filled_lines(opener))


def _read_file(path: Path, source: Source) -> Records:
    suffix = path.suffix.lower()
    if suffix in _MEDIA:
        if suffix not in folders.SUFFIXES[source.medium]:
            raise Refusal(f"{path} is not {source.medium}, which this model takes.")
        return folders.read(path.parent, [path], source)
    if suffix == ".arrow":
        return stores.read_dataset(source)
    if suffix in _STORES:
        return stores.read_parquet(path, source)
    return _read_text_file(path, source)


def _read_folder(folder: Path, source: Source) -> Records:
    if stores.is_saved_dataset(folder):
        return stores.read_dataset(source)

    paths = folders.list_files(folder)
    suffixes = {files.suffix_of(path) for path in paths}
    has_tables = bool(suffixes & (_TABLES | _DOCUMENTS | _STORES))
    has_samples = bool(suffixes & folders.SUFFIXES[source.medium])
    if has_tables and (source.medium == "text" or not has_samples):
        return stores.read_dataset(source)
    if not has_samples:
        raise Refusal(f"There are no {source.medium} files in {folder}, which this model takes.")

    lists = [path for path in paths if path.stem.lower() == "metadata" and path.suffix != ".txt"]
    homes = {path.parent.name: path.parent for path in lists if path.parent != folder}
    if source.split is not None:
        homes |= {path.name: path for path in sorted(folder.iterdir()) if path.is_dir()}
    if homes and (source.split is not None or folder not in [path.parent for path in lists]):
        folder = homes[source.choose_split(list(homes))]

    paths = [path for path in paths if path.is_relative_to(folder)]
    if table := next((path for path in lists if path.parent == folder), None):
        source.name = str(table)
        return _read_file(table, source)
    return folders.read(folder, paths, source)


def _records(source: Source) -> Records:
    path = Path(source.name)
    if path.is_dir():
        return _read_folder(path, source)
    if path.exists():
        return _read_file(path, source)
    if not source.is_remote:
        raise Refusal(f"There is no file or folder {path}.")
    return stores.read_dataset(source)


def read(source: Source) -> Iterator[Sample]:
    """Yields at least one sample, and reads no further than it is asked to."""
    samples = samples_of(_records(source), source)
    if (first := next(samples, None)) is None:
        raise Refusal(
            f"{source.describe()} has no {source.medium} in it. Give one sample a line or row."
        )
    if source.split is not None and source.split_read is None:
        raise Refusal(f"{source.name} has no splits. Leave out --data-split.")

    yield first
    yield from samples
