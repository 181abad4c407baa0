"""Chooses a model's task from its configuration, by transformers' tables of auto classes."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import transformers
from transformers.models.auto import modeling_auto

from ....faults import Refusal
from . import classifying, language, speech
from .task import Task


def _is_paired(config: Any, _: str) -> bool:
    return bool(getattr(config, "is_encoder_decoder", False))


def _runs_on_text_alone(config: Any, class_name: str) -> bool:
    if _is_paired(config, class_name):
        return False
    if (model := getattr(transformers, class_name, None)) is None:
        return True  # code of the model's own, which must not run yet

    _, *parameters = inspect.signature(model.forward).parameters.values()
    needed = {p.name for p in parameters if p.default is p.empty and p.kind != p.VAR_KEYWORD}
    return needed <= {"input_ids"} and any(p.name == "input_ids" for p in parameters)


def _encodes_text(config: Any, class_name: str) -> bool:
    return hasattr(config, "vocab_size") and _runs_on_text_alone(config, class_name)


def _has_classes(config: Any, _: str) -> bool:
    return bool(config.num_labels)


@dataclass(frozen=True)
class Kind:
    name: str  # for --task
    task: type[Task]
    auto_class: str
    table: str  # the part of MODEL_*MAPPING_NAMES that tells it from the others
    suits: Callable[[Any, str], bool] = lambda config, class_name: True

    def class_names(self, config: Any) -> list[str]:
        """The classes that can do this task with this configuration."""
        names = getattr(modeling_auto, f"MODEL_{self.table}MAPPING_NAMES", {}).get(
            config.model_type
        )
        names = [names] if isinstance(names, str) else list(names or [])
        if self.table != "FOR_IMAGE_":
            own = (getattr(config, "auto_map", None) or {}).get(self.auto_class)
            names += [own.rpartition(".")[2]] if own else []
        return [name for name in names if self.suits(config, name)]


# Any other table has the name of its auto class, in capitals.
_TABLES = {"SpeechSeq2Seq": "SPEECH_SEQ_2_SEQ", "Seq2SeqLM": "SEQ_TO_SEQ_CAUSAL_LM"}


def _kind(name: str, task: type[Task], auto: str, *suits: Any) -> Kind:
    table = _TABLES.get(auto) or re.sub("(?<=[a-z])(?=[A-Z])", "_", auto).upper()
    return Kind(name, task, f"AutoModelFor{auto}", f"FOR_{table}_", *suits)


# A class that is in several tables gets the first task.
_KINDS = (
    _kind("speech", speech.Transcriber, "SpeechSeq2Seq", _is_paired),
    _kind("seq2seq", language.SequenceModel, "Seq2SeqLM", _is_paired),
    _kind("causal-lm", language.CausalModel, "CausalLM", _runs_on_text_alone),
    _kind("causal-lm", language.CausalModel, "ImageTextToText", _runs_on_text_alone),
    _kind("causal-lm", language.CausalModel, "MultimodalLM", _runs_on_text_alone),
    _kind("causal-lm", language.CausalModel, "Seq2SeqLM", _runs_on_text_alone),
    _kind("masked-lm", language.MaskedModel, "MaskedLM"),
    _kind("classification", classifying.TextClassifier, "SequenceClassification"),
    _kind("image-classification", classifying.ImageClassifier, "ImageClassification", _has_classes),
    _kind("ctc", speech.FrameTranscriber, "CTC"),
    _kind("audio-classification", speech.AudioClassifier, "AudioClassification"),
    Kind("image-embedding", classifying.ImageEncoder, "AutoModel", "FOR_IMAGE_"),
    Kind("embedding", classifying.TextEncoder, "AutoModel", "", _encodes_text),
    _kind("embedding", classifying.TextEncoder, "TextEncoding"),
)
NAMES = list(dict.fromkeys(kind.name for kind in _KINDS))

# What a checkpoint is taken for, where it names no class that transformers knows.
_GUESSES = (
    "speech",
    "seq2seq",
    "masked-lm",
    "causal-lm",
    "image-classification",
    "image-embedding",
)


def _has_another_task(class_names: set[str]) -> bool:
    """Whether a class has a head for some task, and is no bare model."""
    tables = (table for name, table in vars(modeling_auto).items() if name.startswith("MODEL_FOR_"))
    rows = (
        row for table in tables if type(table).__name__ == "OrderedDict" for row in table.values()
    )
    heads = {name for row in rows for name in ([row] if isinstance(row, str) else row)}
    return bool(class_names & (heads - set(modeling_auto.MODEL_MAPPING_NAMES.values())))


def choose(config: Any, wanted: str | None) -> list[Kind]:
    """The task, and perhaps a second for a checkpoint that turns out to have no head."""
    if wanted and wanted not in NAMES:
        raise Refusal(f"There is no task '{wanted}'. --task is one of: {', '.join(NAMES)}.")

    saved = set(config.architectures or [])
    possible = [kind for kind in _KINDS if kind.class_names(config)]
    exact = [kind for kind in possible if saved.intersection(kind.class_names(config))]
    encoder = [kind for kind in possible if kind.name == "embedding"][:1]
    if wanted:
        kinds = [kind for kind in exact + possible if kind.name == wanted][:1]
    elif exact:
        kinds = exact[:1] + (encoder if exact[0].name == "masked-lm" else [])
    elif _has_another_task(saved):
        kinds = encoder
    else:
        is_bare = modeling_auto.MODEL_MAPPING_NAMES.get(config.model_type) in saved
        names = _GUESSES[:2] if is_bare else _GUESSES  # an encoder-decoder's head is tied
        guesses = [kind for name in names for kind in possible if kind.name == name]
        kinds = guesses[:1] + encoder
    if kinds:
        return kinds

    others = ", ".join(dict.fromkeys(kind.name for kind in possible))
    task = f"with --task {wanted} " if wanted else ""
    raise Refusal(
        f"There is no built-in evaluator {task}for {', '.join(saved) or config.model_type}. "
        + (f"Pass --task with one of: {others}; or use" if others else "Use")
        + " --eval FILE.py."
    )
