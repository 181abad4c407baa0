"""Where samples come from, what is wanted of them, and what reading them left out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ....faults import Refusal

Medium = Literal["text", "image", "audio"]

# A record's place, such as "line 3", and its value: usually a dict of columns.
Records = Iterator[tuple[str, Any]]


@dataclass(frozen=True)
class Sample:
    text: str = ""
    pair: str | None = None
    answer: str | None = None  # what the model should write
    label: str | None = None
    chat: str | None = None  # the same as messages, in JSON
    tokens: tuple[int, ...] = ()
    token_types: tuple[int, ...] = ()
    tools: str | None = None  # that the conversation may call, in JSON
    media: Path | str | bytes | None = None  # a file, its address, or its contents

    def prompt(self) -> str:
        return f"{self.text}\n{self.pair}" if self.pair else self.text

    def whole(self) -> str:
        return f"{self.prompt()}\n{self.answer}" if self.answer else self.prompt()

    def inputs(self) -> tuple[Any, ...]:
        """Equal for samples that the model cannot tell apart."""
        return self.text, self.pair, self.tokens, self.media


def listed(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


@dataclass
class Source:
    name: str  # a path, or a dataset's name
    medium: Medium = "text"
    takes_answers: bool = False
    takes_labels: bool = True
    chosen_columns: Sequence[str] = ()
    split: str | None = None
    encoding: str | None = None
    is_for_calibration: bool = False

    # What reading finds.
    split_read: str | None = None
    class_names: dict[str, list[str]] = field(default_factory=dict)  # by column
    used: dict[str, str] = field(default_factory=dict)  # each column's role
    unused: dict[str, None] = field(default_factory=dict)
    _remarks: dict[str, tuple[int, str]] = field(default_factory=dict)

    @property
    def is_remote(self) -> bool:
        return not Path(self.name).is_absolute() and not Path(self.name).exists()

    def remark(self, what: str, place: str) -> None:
        """Counts one more of `what`, such as "Rows with no text are left out"."""
        count, first = self._remarks.get(what, (0, place))
        self._remarks[what] = count + 1, first

    def refusal(self, place: str, fault: str) -> Refusal:
        return Refusal(f"{self.name}, {place}, {fault}")

    def choose_split(self, splits: Sequence[str]) -> str:
        if self.split is not None and self.split not in splits:
            raise Refusal(
                f"{self.name} has no split '{self.split}'. "
                f"Pass --data-split with one of: {listed(splits)}."
            )

        usual = ["validation", "val", "dev", "test", "train"]
        known = [name for name in usual[:: -1 if self.is_for_calibration else 1] if name in splits]
        if self.split is None and not known and len(splits) > 1:
            raise Refusal(
                f"{self.name} has several parts. Pass --data-split with one of: {listed(splits)}."
            )

        self.split_read = self.split or (known or splits)[0]
        for other in splits:
            if other != self.split_read:
                self.remark("Other splits, which --data-split chooses, are not used", other)
        return self.split_read

    def describe(self) -> str:
        parts = [f"split {self.split_read}"] if self.split_read else []
        if self.used:
            parts.append(f"column{'s' * (len(self.used) > 1)} {', '.join(self.used)}")
        return f"{self.name} ({'; '.join(parts)})" if parts else self.name

    def notes(self) -> Iterator[str]:
        short = Path(self.name).name if Path(self.name).is_absolute() else self.name
        if unused := [name for name in self.unused if name not in self.used]:
            yield f"Columns of {short} that are not used: {listed(unused)}. --column chooses them."
        for what, (count, first) in self._remarks.items():
            yield f"{what} ({short}: {first}{f' and {count - 1:,} more' * (count > 1)})."
