"""Merges a LoRA adapter into its base model, so that the model that is served is measured."""

import tempfile
from pathlib import Path
from typing import Any

from ...checkpoints.source import ADAPTER, Source
from ...digests import digest_each_weight
from ...faults import Refusal

_TASKS = None, "CAUSAL_LM", "SEQ_2_SEQ_LM", "FEATURE_EXTRACTION"


def find_base(adapter: Source) -> Source:
    """The model beside the adapter, or else the one that it names."""
    import peft  # noqa: F401  # so that its absence is named before anything loads

    settings = adapter.settings(ADAPTER)
    if adapter.find("config.json") and adapter.has_weights():
        return adapter
    if settings.get("task_type") not in _TASKS or not settings.get("base_model_name_or_path"):
        raise Refusal(
            f"{adapter.name} is an adapter that names no base model, or has a head of its own. "
            "Merge it with peft's merge_and_unload(), save that, and give its folder to --hf."
        )
    return Source(settings["base_model_name_or_path"], settings.get("revision"))


def without_adapter(source: Source) -> tempfile.TemporaryDirectory[str]:
    """Links to its other files, since transformers would load the adapter by itself."""
    folder = tempfile.TemporaryDirectory(prefix="fp8swap-base-")
    for name in source.list_files()[0]:
        if "/" not in name and not name.startswith("adapter_"):
            Path(folder.name, name).symlink_to(source.fetch(name).absolute())
    return folder


def merge(model: Any, adapter: Source) -> list[str]:
    """Changes the model, and returns the names of the parameters that have changed."""
    import peft

    before = digest_each_weight(model)
    try:
        peft.PeftModel.from_pretrained(
            model, adapter.name, revision=adapter.commit
        ).merge_and_unload()
    except Exception as error:  # peft has many, also for adapters that cannot be merged
        reason = " ".join(str(error).split())[:300]
        raise Refusal(f"Cannot merge the adapter {adapter.name}: {reason}") from None

    changed = [name for name, each in digest_each_weight(model).items() if before.get(name) != each]
    if not changed:
        raise Refusal(
            f"The adapter in {adapter.name} changes no weight of its base model. Check that it was "
            "trained for this model, or give the base model to --hf."
        )
    return changed
