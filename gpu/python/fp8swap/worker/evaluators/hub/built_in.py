"""A built-in evaluator, with the members that an evaluator's file would define."""

import contextlib
import functools
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...._evaluation import choices
from ...._runtime.scopes import bind
from ... import memory
from ...checkpoints.source import Original, Source
from ...digests import Digest, digest_of
from ...faults import Refusal
from ...streaming.lockstep import Lockstep
from . import checkpoint
from .exported import Exported
from .lm_eval_tasks import LmEvalTasks
from .original import find_original
from .pretrained import Pretrained
from .splitting import DataSplit
from .tasks.choosing import Kind, choose
from .tasks.embedding import Embedding, has_pooling, read_embedding
from .tasks.task import Pause, Setup, Task

_INCIDENTAL = "_name_or_path", "transformers_version"


def _check_options(kind: Kind, options: dict[str, Any]) -> None:
    name = f"{options['model']}, whose task is {kind.name}"
    if options.get("generate") and (not kind.task.writes or kind.name == "ctc"):
        raise Refusal(f"--generate is for models that write a token at a time, not {name}.")
    if options.get("length") and kind.task.medium != "text":
        raise Refusal(f"--length is for models that take text, not {name}.")

    if options.get("harness_task"):
        if kind.name not in ("causal-lm", "seq2seq"):
            raise Refusal(f"--lm-eval is for language models that write text, not {name}.")
        if options["data"] or options.get("generate"):
            raise Refusal("An --lm-eval task brings its own data. Leave out --data and --generate.")


class BuiltIn:
    """`holdout` is None with no samples to spare, and `batches` with no tensors to give."""

    DATA: str
    FIRST_SAMPLE: str
    CALIBRATION: str  # "" if no samples are left for it

    quantised: Source | None = None  # a checkpoint that was made from `model`

    evaluate: Callable[[], dict[str, Any]]
    holdout: Callable[[], dict[str, Any]] | None = None

    decode: Callable[[list[int]], str] | None = None

    # Yields {"logits": rows} or the like for each batch, in the caller's gradient mode.
    batches: Callable[[], Iterator[dict[str, Tensor]]] | None = None
    batch_count = 0

    def __init__(
        self, pretrained: Pretrained, kind: Kind, options: dict[str, Any], without_emulation: Pause
    ) -> None:
        _check_options(kind, options)
        self._kind = kind
        self._setup = setup = Setup(
            pretrained.name,
            pretrained.config,
            pretrained.processor(kind),
            os.environ["FP8SWAP_DEVICE"],
            without_emulation,
            batch=options["batch"],
            length=options.get("length", 0),
            generate=options.get("generate", 0),
            embedding=(kind.name == "embedding" and read_embedding(pretrained.source))
            or Embedding(),
        )

        is_lm_eval = bool(options.get("harness_task"))
        count = 0 if is_lm_eval else options["samples"] or kind.task.default_samples
        self._split = DataSplit(kind.task, setup, options, count)
        self.CALIBRATION, self.notes = self._split.calibration.name, self._split.notes
        setup.class_names = self._split.class_names
        if is_lm_eval:
            self._use_lm_eval(options)
        else:
            self._use_task()

        self.model, notes = pretrained.model(kind, setup.processor, setup.device)
        bind(self.model)
        self.notes += notes
        self.commit = pretrained.commit

        self.is_streamed = pretrained.pager is not None
        folder = Path(options.get("scratch") or tempfile.gettempdir())
        self.lockstep = Lockstep(self.model, torch.device(setup.device), folder, pretrained.pager)
        self._attached = contextlib.ExitStack()
        if self.is_streamed:
            self._attached.enter_context(self.lockstep.attached())
            setup.schedule = self.lockstep.each_batch

        data = [Path(path) for path in (options["data"], options.get("calibration")) if path]
        self.original = Original(
            self.model, pretrained.source, pretrained.adapter, pretrained.merged, data
        )
        self.weights_not_run = kind.task.share_not_run(self.model)

    def _use_task(self) -> None:
        task = self._kind.task(self._setup, self._split.measured.samples)
        self.DATA, self.FIRST_SAMPLE = self._split.measured.name, task.show_first()
        self.notes += task.all_notes()

        self.evaluate = torch.no_grad()(lambda: task.evaluate(self.model))
        self.decode = task.decode if task.medium == "text" or task.writes else None
        self.batches, self.batch_count = lambda: task.passes(self.model), len(task.groups)
        if self._split.held_out.samples:
            self.holdout = torch.no_grad()(lambda: self._held_out_task.evaluate(self.model))

    def _use_lm_eval(self, options: dict[str, Any]) -> None:
        names, count = options["harness_task"], options["samples"]
        tasks = LmEvalTasks(self._setup, names, count, options["trust"])
        self.DATA, self.FIRST_SAMPLE = tasks.data, tasks.first_sample

        self.evaluate = torch.no_grad()(lambda: tasks.evaluate(self.model, tasks.measured))
        if tasks.held_out.keys() == tasks.measured.keys():
            self.holdout = torch.no_grad()(lambda: tasks.evaluate(self.model, tasks.held_out))

    @functools.cached_property
    def _held_out_task(self) -> Task:
        return self._kind.task(self._setup, self._split.held_out.samples)

    @functools.cached_property
    def _calibration_task(self) -> Task:
        if not self._split.calibration.samples:
            raise Refusal(
                "No sample is left to calibrate on, as all are measured or held out. "
                "Pass --calibration with other data, or lower --samples."
            )

        # One sample at a time, since padding would count towards the scales.
        setup = replace(self._setup, batch=1, schedule=self.lockstep.each_batch)
        return self._kind.task(setup, self._split.calibration.samples)

    @torch.no_grad()
    def calibrate(self) -> None:
        """Runs samples that are neither measured nor held out, through one block at a time."""
        with contextlib.nullcontext() if self.is_streamed else self.lockstep.attached():
            self._calibration_task.calibrate(self.model)

    def digest_settings(self) -> str:
        """Of all but the weights that decides what the model computes."""
        config = self.model.config.to_dict()
        settings = {key: value for key, value in config.items() if key not in _INCIDENTAL}
        return digest_of(self._kind.name, str(self.model.dtype), json.dumps(settings, default=str))

    def digest_calibration(self) -> str:
        """Of the calibration samples as the model gets them, through its template and tokenizer."""
        if not self._split.calibration.samples:
            return ""

        digest = Digest()
        digest.add(self._calibration_task.tensors())
        return digest_of(digest.value(), self._setup.generate)


def build(options: dict[str, Any], without_emulation: Pause) -> BuiltIn:
    choices.made.clear()
    memory.set_cap(options.get("memory"), torch.device(os.environ["FP8SWAP_DEVICE"]))
    named = Exported(options) if options.get("exported") else Pretrained(options)
    original = None if options.get("exported") else find_original(named, options)
    pretrained = original or named
    task = options.get("task") or ("embedding" if has_pooling(pretrained.source) else None)
    kind, *headless = choose(pretrained.config, task)
    try:
        evaluator = BuiltIn(pretrained, kind, options, without_emulation)
    except checkpoint.RandomWeights:
        if not headless:
            raise
        evaluator = BuiltIn(pretrained, headless[0], options, without_emulation)

    if original:
        evaluator.commit = named.commit
        evaluator.quantised = named.source
        evaluator.notes.append(
            f"The baseline is {original.name}. Layers with the recipes of {named.name} take its "
            "stored weights and scales, which a patch or a plan does not carry."
        )

    saved, running = pretrained.config.architectures or [], type(evaluator.model).__name__
    if saved and running not in saved:
        evaluator.notes.append(f"The checkpoint names {saved[0]}, and is run as {running}.")
    return evaluator
