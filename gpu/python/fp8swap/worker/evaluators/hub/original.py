"""Finds the model that a quantised checkpoint was made from."""

from typing import Any

import huggingface_hub

from ...checkpoints.source import Source
from ...faults import Refusal
from .pretrained import Pretrained

_METHODS = ("compressed-tensors", "fp8")


def _method(pretrained: Pretrained) -> str | None:
    return (getattr(pretrained.config, "quantization_config", None) or {}).get("quant_method")


def _base_model(source: Source) -> str | None:
    """As its model card gives it."""
    card = source.find("README.md")
    try:
        named = card and (huggingface_hub.metadata_load(card) or {}).get("base_model")
    except Exception:  # YAML has errors of its own. The card is only a hint.
        return None
    named = named[0] if isinstance(named, list) and len(named) == 1 else named
    return named if isinstance(named, str) else None


def find_original(checkpoint: Pretrained, options: dict[str, Any]) -> Pretrained | None:
    """None for a model that is to be measured as it is."""
    name = options.get("original")
    if _method(checkpoint) not in _METHODS:
        if name:
            raise Refusal(
                f"--original goes with a compressed-tensors or FineGrainedFP8 checkpoint, and "
                f"{checkpoint.name} is neither. Give the checkpoint to --hf."
            )
        return None

    if not (name := name or _base_model(checkpoint.source)):
        return None
    try:
        original = Pretrained(options | {"model": name, "revision": None})
    except Refusal as error:
        reason = str(error).partition("\n")[0]
        raise Refusal(
            f"{reason}\n--original names the model that {checkpoint.name} was made from."
        ) from None

    if _method(original):
        raise Refusal(f"{name} is quantised too. Pass --original with a model that is not.")
    return original
