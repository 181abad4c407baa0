"""Keeps a few samples that stand for a stream, and shares them out."""

import hashlib
import heapq
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .source import Sample

# Turns samples into windows of running text.
Packer = Callable[[Iterable[Sample]], Iterator[Sample]]

_FEWEST_KEPT = 2048
_SAMPLES_PER_WINDOW = 256
_MOST_REMEMBERED = 100_000

# Beyond these, a stream is not read just to count it, or to reach all of a remote dataset's labels.
_MOST_COUNTED = 100_000
_MOST_COUNTED_SIZE = 1 << 25


@dataclass
class Pool:
    """`left` holds samples with their places in the stream, of which `total` were seen."""

    left: list[tuple[int, Sample]]
    total: int
    is_whole: bool
    is_by_label: bool = False

    def take(self, count: int, excluded: Iterable[Sample] = ()) -> list[Sample]:
        """The next samples; or, by label, evenly spaced ones, so that each label has its share."""
        if taboo := {sample.inputs() for sample in excluded}:
            self.left = [entry for entry in self.left if entry[1].inputs() not in taboo]

        count = min(count, len(self.left))
        step = len(self.left) / count if self.is_by_label and count else 1
        places = {int((turn + 0.5) * step) for turn in range(count)}
        taken = sorted(entry for at, entry in enumerate(self.left) if at in places)
        self.left = [entry for at, entry in enumerate(self.left) if at not in places]
        return [sample for _, sample in taken]


def _shuffled(samples: Iterable[Sample], count: int) -> tuple[list[tuple[int, Sample]], int]:
    """A random choice, and the count of all. It follows from the contents and not their order."""
    copies: Counter[bytes] = Counter()
    places = itertools.count()

    def lot(entry: tuple[Sample, int]) -> bytes:
        sample, place = entry
        media = sample.media.parts[-2:] if isinstance(sample.media, Path) else sample.media
        hasher = hashlib.sha1(media if isinstance(media, bytes) else repr(media).encode())
        hasher.update(repr((sample.text, sample.pair, sample.tokens)).encode())

        # Copies of a sample each get a lot of their own.
        if len(copies) < _MOST_REMEMBERED:
            copies[hasher.digest()] += 1
            place = -copies[hasher.digest()]
        hasher.update(str(place).encode())
        return hasher.digest()

    kept = heapq.nsmallest(count, zip(samples, places, strict=False), key=lot)
    return [(place, sample) for sample, place in kept], next(places)


def _first(samples: Iterator[Sample], wanted: int, counts_rest: bool) -> Pool:
    kept = list(enumerate(itertools.islice(samples, wanted)))
    total, size = len(kept), 0
    for sample in samples:
        size += len(sample.text) + 4 * len(sample.tokens)
        size += len(sample.media) if isinstance(sample.media, bytes) else 0
        if not counts_rest or total >= _MOST_COUNTED or size > _MOST_COUNTED_SIZE:
            return Pool(kept, total, is_whole=False)
        total += 1
    return Pool(kept, total, is_whole=True)


def gather(samples: Iterable[Sample], wanted: int, pack: Packer | None, is_remote: bool) -> Pool:
    """Labelled data is often sorted, so all of it is read. Of other data, the start is enough."""
    stream = iter(samples)
    head = list(itertools.islice(stream, 64))
    stream = itertools.chain(head, stream)
    if not any(sample.label for sample in head):
        return _first(pack(stream) if pack else stream, wanted, not pack and not is_remote)

    count = max(_FEWEST_KEPT, wanted * (_SAMPLES_PER_WINDOW if pack else 1))
    kept, total = _shuffled(itertools.islice(stream, _MOST_COUNTED if is_remote else None), count)
    if pack:
        return _first(pack(sample for _, sample in kept), wanted, counts_rest=False)

    kept.sort(key=lambda entry: (entry[1].label or "").casefold())
    return Pool(kept, total, is_whole=next(stream, None) is None, is_by_label=True)
