"""Splits the data into three parts with no sample in common: measured, held out, calibration."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from ...faults import Refusal
from .data import builtin, pool, reading
from .data.source import Sample, Source
from .tasks import text
from .tasks.task import Setup, Task

_CALIBRATION_SAMPLES = 64


@dataclass
class Part:
    samples: list[Sample]
    name: str = ""


class _Supply:
    """The first samples of one source, or of the built-in text, as a task needs them."""

    def __init__(self, task: type[Task], setup: Setup, source: Source | None, wanted: int) -> None:
        self._source, self._length = source, 0
        self._notes: dict[str, None] = {}
        self._name = builtin.NAME

        samples: Iterable[Sample]
        if source:
            samples = reading.read(source)
        elif setup.length and task.packs(Sample()):
            samples, self._name = builtin.running_text(), builtin.RUNNING_NAME
        elif task.takes_labels and setup.config.num_labels == 1:
            samples = builtin.queries()
        else:
            samples = builtin.paragraphs()

        first = next(rest := iter(samples))
        if setup.length and task.packs(first):
            self._length = setup.length

        def pack(each: Iterable[Sample]) -> Any:
            return text.pack(setup, each, self._notes)

        is_remote = source is not None and source.is_remote
        stream = itertools.chain([first], rest)
        self._pool = pool.gather(stream, wanted, pack if self._length else None, is_remote)

    def take(self, count: int, excluded: Iterable[Sample] = ()) -> Part:
        samples = self._pool.take(count, excluded)
        total = f"{'' if self._pool.is_whole else 'more than '}{self._pool.total}"
        amount = f"{len(samples)} of {total} samples"
        if self._length:
            amount = f"{len(samples)} window{'s' * (len(samples) != 1)} of {self._length} tokens"

        origin = self._source.describe() if self._source else self._name
        return Part(samples, f"{amount} from {origin}" if samples else "")

    def notes(self) -> list[str]:
        notes = [*(self._source.notes() if self._source else []), *self._notes]
        if self._pool.is_by_label and not self._pool.is_whole:
            notes.append(f"Samples are drawn from the dataset's first {self._pool.total:,} rows.")
        return notes


def _source(task: type[Task], options: dict[str, Any]) -> Source | None:
    if not options["data"]:
        if task.medium != "text":
            plural = {"image": "images", "audio": "audio clips"}[task.medium]
            raise Refusal(f"This model needs {plural}. Pass --data with a folder of them.")
        if options.get("columns") or options.get("split"):
            raise Refusal("--column and --data-split go with --data.")
        return None

    return Source(
        options["data"],
        task.medium,
        takes_answers=task.writes,
        takes_labels=task.takes_labels,
        chosen_columns=options.get("columns") or (),
        split=options.get("split"),
        encoding=options.get("encoding"),
    )


class DataSplit:
    def __init__(self, task: type[Task], setup: Setup, options: dict[str, Any], count: int) -> None:
        """`count` samples are measured, and as many are held out."""
        for_calibration = options.get("calibration_samples") or _CALIBRATION_SAMPLES
        wanted = 2 * count + for_calibration

        source = _source(task, options)
        supply = _Supply(task, setup, source, wanted)
        self.measured, self.held_out = supply.take(count), supply.take(count)
        self.notes = supply.notes()
        if setup.length and task.packs(Sample()) and 0 < len(self.measured.samples) < count:
            self.notes.append(
                f"The data fills only {len(self.measured.samples)} of {count} samples."
            )

        labels = [name for name, role in source.used.items() if role == "label"] if source else []
        self.class_names = source.class_names.get(labels[0], []) if source and labels else []

        seen = self.measured.samples + self.held_out.samples
        if options.get("calibration"):
            own = _source(task, options | {"data": options["calibration"], "split": None})
            supply = _Supply(task, setup, own and replace(own, is_for_calibration=True), wanted)
            self.notes += [note for note in supply.notes() if note not in self.notes]

        self.calibration = supply.take(for_calibration, seen)
        if not self.calibration.samples and source and not options.get("calibration"):
            if task.medium == "text":
                self.calibration = _Supply(task, setup, None, wanted).take(for_calibration, seen)
