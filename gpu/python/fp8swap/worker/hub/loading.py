"""Loads a model and its data, as the `evaluate`, `holdout` and `DATA` of an evaluator."""

import os
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from ... import bind
from ..faults import Refusal
from ..sites import board
from . import data

_DEFAULT_BATCH = 8


def _read_samples(path: str | None, takes_images: bool) -> list[data.Sample]:
    if takes_images and not path:
        raise Refusal("An image classifier needs images. Pass --data with a folder of them.")
    if not path:
        return data.default_texts()
    return (data.read_images if takes_images else data.read_texts)(Path(path))


def _fetch(loader: Any, name: str, trusts: bool, **options: Any) -> Any:
    try:
        return loader.from_pretrained(name, trust_remote_code=trusts, **options)
    except (OSError, ValueError, ImportError) as error:
        if "trust_remote_code" in str(error):
            raise Refusal(
                f"{name} needs code of its own, which is not run unless you allow it. "
                "Read that code, and then pass --trust-remote-code."
            ) from None
        reason = " ".join(str(error).split())[:400]
        raise Refusal(
            f"Cannot load {name}: {reason}\n--hf takes a model's name or folder."
        ) from None


def load(options: dict[str, Any]) -> SimpleNamespace:
    try:
        import transformers

        from . import tasks
    except ModuleNotFoundError as error:
        raise Refusal(f"--hf needs {error.name}. Install it: pip install transformers") from None

    name, trusts = options["model"], options["trust"]
    kind = tasks.choose(_fetch(transformers.AutoConfig, name, trusts))
    samples = _read_samples(options["data"], kind.takes_images)

    reader = transformers.AutoImageProcessor if kind.takes_images else transformers.AutoTokenizer
    processor = _fetch(reader, name, trusts)
    keyword = "torch_dtype" if transformers.__version__.startswith("4.") else "dtype"
    model = _fetch(kind.loader, name, trusts, **{keyword: getattr(torch, options["dtype"])})
    bind(model.to(os.environ["FP8SWAP_DEVICE"]).eval())

    count, batch = options["samples"] or kind.default_samples, options["batch"] or _DEFAULT_BATCH
    task, spare = kind(model, processor, samples[:count], batch), samples[count : 2 * count]
    for note in task.notes:
        board.note(note)

    def holdout() -> dict[str, Any]:
        return kind(model, processor, spare, batch).evaluate()

    source = options["data"] or data.DEFAULT_NAME
    return SimpleNamespace(
        evaluate=torch.no_grad()(task.evaluate),
        holdout=torch.no_grad()(holdout) if spare else None,
        DATA=f"{len(task.samples)} of {len(samples)} samples from {source}",
    )
