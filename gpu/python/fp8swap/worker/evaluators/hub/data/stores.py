"""Records from Parquet, and from whatever the `datasets` library opens."""

import json
from pathlib import Path
from typing import Any

from ....faults import Refusal
from .source import Records, Source

_ROWS_AT_A_TIME = 256


def _reason(error: Exception) -> str:
    return " ".join(str(error).split())[:300].rstrip(".")


def read_parquet(path: Path, source: Source) -> Records:
    import pyarrow.parquet

    try:
        with path.open("rb") as raw, pyarrow.parquet.ParquetFile(raw, buffer_size=1 << 20) as file:
            about = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
            for name, feature in about.get("info", {}).get("features", {}).items():
                if isinstance(feature, dict) and "names" in feature:
                    source.class_names[name] = feature["names"]

            rows = (row for part in file.iter_batches(_ROWS_AT_A_TIME) for row in part.to_pylist())
            for number, row in enumerate(rows, 1):
                yield f"row {number}", row
    except (OSError, pyarrow.ArrowException) as error:
        raise Refusal(f"Cannot read {path} as Parquet: {_reason(error)}. Copy it again.") from None


def is_saved_dataset(folder: Path) -> bool:
    return (folder / "state.json").exists() or (folder / "dataset_dict.json").exists()


def _open(source: Source) -> Any:
    import datasets

    path = Path(source.name)
    if is_saved_dataset(path):
        return datasets.load_from_disk(source.name)
    if path.is_file():
        return datasets.Dataset.from_file(source.name)
    if path.is_dir():
        return datasets.load_dataset(source.name, streaming=True)

    name, _, configuration = source.name.partition(":")
    return datasets.load_dataset(name, configuration or None, streaming=True)


def read_dataset(source: Source) -> Records:
    import datasets

    try:
        dataset = _open(source)
        if isinstance(dataset, dict):
            dataset = dataset[source.choose_split(list(map(str, dataset)))]
        if isinstance(dataset, datasets.Dataset):
            dataset = dataset.to_iterable_dataset()

        for name, feature in (dataset.features or {}).items():
            if isinstance(feature, datasets.ClassLabel):
                source.class_names[name] = feature.names
        for number, row in enumerate(dataset.decode(False) if dataset.features else dataset, 1):
            yield f"row {number}", row
    except Refusal:
        raise
    except Exception as error:  # the library's faults have no common class
        what = "is no file or folder, and " if source.is_remote else ""
        raise Refusal(
            f"{source.name} {what}does not open as a dataset: {_reason(error)}. "
            "--data takes a file, a folder, or a dataset as NAME or NAME:CONFIGURATION."
        ) from None
