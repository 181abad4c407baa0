"""What all tasks share: samples in batches."""

import collections
import functools
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from torch import Tensor

from ....._emu import noise
from ....._evaluation.progress import progress
from ....evaluation.observer import is_routine
from ..data import media
from ..data.source import Medium, Sample
from .embedding import Embedding

Batch = dict[str, Any]
Pause = Callable[[], AbstractContextManager[None]]
Scheduler = Callable[[Sequence[Callable[[], Any]], str], Iterator[Any]]
T = TypeVar("T")

_USUAL_BATCH = 8
_FIRST_BATCHES = 2  # that show how data flows through the model
_MOST_TOKENS_IN_A_BATCH = 2048


def one_by_one(jobs: Sequence[Callable[[], T]], label: str) -> Iterator[T]:
    for done, job in enumerate(jobs):
        progress(done, len(jobs), label)
        yield job()


@dataclass
class Setup:
    """Everything but the weights, so that faults in the data are found before they are loaded."""

    name: str
    config: Any
    processor: Any
    device: str
    without_emulation: Pause
    batch: int = 0
    length: int = 0
    generate: int = 0
    embedding: Embedding = field(default_factory=Embedding)
    class_names: list[str] = field(default_factory=list)  # the data's own, for its numbered labels
    schedule: Scheduler = one_by_one  # runs the batches, and gives their results in order

    def batch_size(self) -> int:
        fitting = _MOST_TOKENS_IN_A_BATCH // self.length if self.length else _USUAL_BATCH
        return self.batch or max(1, min(_USUAL_BATCH, fitting))


class Task:
    medium: Medium = "text"
    processor_class = "AutoTokenizer"
    default_samples = 64
    takes_labels = False
    writes = False  # text, so that samples may have answers, and --generate applies
    pads = True  # if not, padding would change the outputs, and a batch is one sample
    packing = "none"  # the samples that --length joins: "all", "none", or those of a "single" text
    unused_weights = ""  # a pattern for those that may be missing from the checkpoint

    def __init__(self, setup: Setup, samples: list[Sample]) -> None:
        self.setup, self.samples = setup, samples
        self.notes: dict[str, None] = {}
        self.cut: dict[str, set[Sample]] = {}  # by what a note says of them

        size = setup.batch_size() if self.pads else 1
        self.groups = [slice(at, at + size) for at in range(0, len(samples), size)]

        # A processor's products, such as a mel filter bank's, are no part of the model.
        with setup.without_emulation():
            self.inputs = [self.prepare(samples[rows]) for rows in self.groups]

        about = (type(self).__name__, setup.length, setup.generate, samples)
        self.key = hashlib.sha256(repr(about).encode()).hexdigest()

    @classmethod
    def packs(cls, first: Sample) -> bool:
        """Whether --length joins samples like this one. If not, it is only their limit."""
        is_single = first.answer is None and first.pair is None
        return cls.packing == "all" or (cls.packing == "single" and is_single)

    @classmethod
    def share_not_run(cls, model: Any) -> float:
        """Of the model's weights, those that belong to inputs which this task does not give."""
        return 0.0

    def prepare(self, group: list[Sample]) -> Mapping[str, Any]:
        raise NotImplementedError

    def forward(self, model: Any, rows: slice, batch: Batch) -> dict[str, Tensor]:
        """One batch's output, with no rows for padding. It keeps its gradient."""
        raise NotImplementedError

    def evaluate(self, model: Any) -> dict[str, Any]:
        raise NotImplementedError

    def each_batch(
        self,
        model: Any,
        work: Callable[[slice, Batch], T],
        inputs: list[Mapping[str, Any]] | None = None,
        label: str = "",
    ) -> Iterator[T]:
        """`work` is given a batch's rows of `samples`, and the batch on the model's device."""

        def place(x: Any) -> Any:
            if not isinstance(x, Tensor):
                return x
            return x.to(self.setup.device, model.dtype if x.is_floating_point() else None)

        def run(number: int, batch: Mapping[str, Any]) -> T:
            noise.begin_batch(number)
            token = is_routine.set(number >= _FIRST_BATCHES)
            try:
                return work(self.groups[number], {name: place(x) for name, x in batch.items()})
            finally:
                is_routine.reset(token)

        return self.setup.schedule(
            [functools.partial(run, *each) for each in enumerate(inputs or self.inputs)], label
        )

    def tensors(self) -> Iterator[Tensor]:
        """All that the model is given."""
        return (x for batch in self.inputs for x in batch.values() if isinstance(x, Tensor))

    def passes(self, model: Any) -> Iterator[dict[str, Tensor]]:
        return self.each_batch(model, functools.partial(self.forward, model))

    def calibrate(self, model: Any) -> None:
        collections.deque(self.passes(model), maxlen=0)

    def decode(self, ids: list[int]) -> str:
        processor = getattr(self.setup.processor, "tokenizer", self.setup.processor)
        return str(processor.decode(ids))

    def show(self, sample: Sample) -> str:
        """A sample as the model gets it."""
        return media.name_of(sample) if sample.media else sample.whole()

    def show_first(self) -> str:
        first, shown = self.samples[0], self.show(self.samples[0])
        answer = first.answer if first.answer and first.answer not in shown else None
        label = first.label if self.takes_labels else None
        more = [f"{name}: {text}" for name, text in (("answer", answer), ("label", label)) if text]
        return "\n".join([shown[:2000] + "..." * (len(shown) > 2000), *more])

    def all_notes(self) -> list[str]:
        cuts = [
            f"{sum(sample in cut for sample in self.samples)} of {len(self.samples)} samples {what}"
            for what, cut in self.cut.items()
        ]
        return [*self.notes, *cuts]
