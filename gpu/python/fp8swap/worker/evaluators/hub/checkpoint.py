"""Checks that a loaded model holds its checkpoint's weights, all of them and unchanged."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import safetensors

from ...faults import Refusal

# What no evaluation reads: the stand-ins for masked inputs in training, and tables made anew.
_NEVER_USED = r"masked_spec_embed|mask_token|num_batches_tracked|position_ids|inv_freq"

_WEIGHT_SCALES = re.compile(
    r"[._](weight_(global_)?scale(_inv|_2)?|scale_weight|scales?|scale_inv"
    r"|qweight|qzeros|weight_packed|weight_zero_point|absmax|SCB)$"
)
_OTHER_SCALES = re.compile(r"\.(input|input_global|output|act|activation|k|v|q|kv|prob)_scale$")
_LAYER_TENSORS = re.compile(r"\.\d+\.")
_EXTRA_PREDICTORS = re.compile(r"(^|\.)mtp")

_FLOATS = {"F64": "float64", "F32": "float32", "F16": "float16", "BF16": "bfloat16"}


class RandomWeights(Refusal):
    pass


def _some(names: Iterable[str]) -> str:
    first, *others = sorted(names)
    return f"{first} and {len(others)} more" if others else first


def _stored_types(folder: Path) -> Counter[str]:
    """How many weight matrices of each type the checkpoint's files hold."""
    types: Counter[str] = Counter()
    for path in [*folder.glob("model.safetensors"), *folder.glob("model-*.safetensors")]:
        with safetensors.safe_open(path, "pt") as file:
            weights = [file.get_slice(key) for key in file.keys() if key.endswith("weight")]
            types.update(weight.get_dtype() for weight in weights if len(weight.get_shape()) > 1)
    return types


def _check_scales(name: str, config: Any, left_over: list[str], types: Counter[str]) -> None:
    scales = [k for k in left_over if _WEIGHT_SCALES.search(k) and not _OTHER_SCALES.search(k)]
    narrow = [kind for kind in types if kind not in _FLOATS]
    if scales:
        fault = f"transformers dropped their scales ({_some(scales)})"
    elif narrow and not getattr(config, "quantization_config", None):
        fault = f"they are stored as {narrow[0]}, with no quantization_config to scale them"
    else:
        return
    raise Refusal(
        f"The weights of {name} are quantised, and {fault}, so no result would mean anything. "
        "Use the checkpoint that it was made from."
    )


def _check_weights(name: str, report: dict[str, Any], unused: str) -> None:
    misshapen = {key if isinstance(key, str) else key[0] for key in report["mismatched_keys"]}
    harmless = re.compile(f"{_NEVER_USED}|{unused}" if unused else _NEVER_USED)
    random = [key for key in {*report["missing_keys"], *misshapen} if not harmless.search(key)]
    if not random:
        return

    if misshapen & set(random):
        cause = "Their shapes differ from those in its config.json. Correct that file."
    elif report["unexpected_keys"]:
        cause = (
            f"It has {_some(report['unexpected_keys'])} instead. Save it again with "
            "save_pretrained() of the plain model, or choose its --task."
        )
    else:
        cause = "Use a checkpoint that was trained for this task, or choose its --task."
    raise RandomWeights(
        f"The checkpoint {name} would leave weights random ({_some(random)}), "
        f"so no result would mean anything. {cause}"
    )


def check(
    name: str, folder: Path, config: Any, report: dict[str, Any], dtype: str, unused: str
) -> Iterator[str]:
    """Refuses a model that is not its checkpoint, and gives notes on smaller differences.

    `config` is as it was before loading, `report` is transformers' loading information, and
    `unused` is a pattern for weights that the task does not need.
    """
    left_over = [key for key in report["unexpected_keys"] if not _EXTRA_PREDICTORS.search(key)]
    types = _stored_types(folder)
    _check_scales(name, config, left_over, types)
    _check_weights(name, report, unused)

    if layers := [key for key in left_over if _LAYER_TENSORS.search(key)]:
        yield f"The model does not use these tensors of the checkpoint: {_some(layers)}."

    declared = getattr(config, "dtype", None) or vars(config).get("torch_dtype") or dtype
    stored = _FLOATS.get(max(types, key=types.__getitem__, default=""), str(declared))
    if getattr(config, "quantization_config", None):
        yield (
            "The checkpoint is quantised already, so the baseline is not the original model. "
            "Pass --original MODEL to compare the two."
        )
    elif (stored := stored.removeprefix("torch.")) != dtype:
        advice = f" Pass --dtype {stored} to match." if stored != "float64" else ""
        yield f"The checkpoint is in {stored}, but runs here in {dtype}.{advice}"
