"""Models that take audio: speech recognition, and classifiers."""

import re
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from ....._evaluation.predictions import Predictions
from ....._evaluation.samples import Samples
from ....._evaluation.texts import Texts
from ..data import media
from ..data.source import Medium, Sample
from .classifying import Classifier
from .task import Batch, Setup, Task
from .writing import Following

_MOST_SECONDS = 30
_MOST_WRITTEN = 224


def _words(text: str) -> list[str]:
    """Case and punctuation do not count."""
    return re.findall(r"\w+(?:'\w+)*", text.casefold().replace("\u2019", "'"))


def _edit_distance(wanted: list[str], got: list[str]) -> int:
    row = list(range(len(got) + 1))
    for count, word in enumerate(wanted, 1):
        above, row = row, [count]
        for at, other in enumerate(got):
            row.append(min(above[at] + (word != other), above[at + 1] + 1, row[at] + 1))
    return row[-1]


class _AudioTask(Task):
    medium: Medium = "audio"
    processor_class = "AutoProcessor"
    default_samples = 16
    pads = False

    def prepare(self, group: list[Sample]) -> Mapping[str, Any]:
        extractor = getattr(self.setup.processor, "feature_extractor", self.setup.processor)
        rate, waves = extractor.sampling_rate, []
        for sample in group:
            wave, is_cut = media.audio_of(sample, rate, _MOST_SECONDS)
            waves.append(wave)
            if is_cut:
                self.cut.setdefault(f"are cut at {_MOST_SECONDS} seconds.", set()).add(sample)
        return extractor(waves, sampling_rate=rate, return_tensors="pt")


class AudioClassifier(_AudioTask, Classifier):
    processor_class = "AutoFeatureExtractor"


class _Recogniser(_AudioTask):
    writes = True

    def __init__(self, setup: Setup, samples: list[Sample]) -> None:
        super().__init__(setup, samples)
        self.tokenizer = setup.processor.tokenizer

        # A clip that was cut no longer has all of its words.
        cut = set().union(*self.cut.values())
        self._wanted = [[] if sample in cut else _words(sample.answer or "") for sample in samples]
        if not (count := sum(map(bool, self._wanted))):
            self.notes["There is no wer, as no whole clip has a transcript."] = None
        elif count < len(samples):
            self.notes[f"The wer is that of the {count} whole clips with a transcript."] = None

    def word_errors(self, texts: Texts) -> dict[str, Samples]:
        pairs = [(w, _words(text)) for w, text in zip(self._wanted, texts.values, strict=True) if w]
        rates = [_edit_distance(wanted, got) / len(wanted) for wanted, got in pairs]
        counts = [len(wanted) for wanted, _ in pairs]
        return {"wer": Samples(rates, counts, better="lower")} if pairs else {}


class Transcriber(_Recogniser, Following):
    """An encoder-decoder, such as Whisper."""

    def __init__(self, setup: Setup, samples: list[Sample]) -> None:
        self.pads = hasattr(setup.processor.feature_extractor, "n_samples")  # to a fixed length
        super().__init__(setup, samples)

    def most_written(self) -> int:
        return self.setup.generate or _MOST_WRITTEN

    def evaluate(self, model: Any) -> dict[str, Any]:
        texts = self.write(model)
        return {
            **self.word_errors(texts),
            "logits": super().evaluate(model)["logits"],
            "text": texts,
        }


class FrameTranscriber(_Recogniser):
    """A model with a CTC head, such as wav2vec 2.0."""

    def forward(self, model: Any, rows: slice, batch: Batch) -> dict[str, Tensor]:
        return {"logits": model(**batch).logits[0]}

    def evaluate(self, model: Any) -> dict[str, Any]:
        clips = [output["logits"].cpu() for output in self.passes(model)]
        predictions = Predictions(self.key, sum(map(len, clips)))
        for logits in clips:
            predictions.add(logits)

        written = [self.tokenizer.decode(logits.argmax(-1).tolist()) for logits in clips]
        texts = Texts(written, [self.show(sample) for sample in self.samples])
        return {**self.word_errors(texts), "logits": predictions, "text": texts}
