"""Where a checkpoint holds each layer, and what vLLM cannot quantise."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn

from . import naming

# The types of model whose exports are loaded and run in vLLM by the tests.
TESTED = frozenset(
    "bert bloom cohere deepseek_v3 falcon_h1 gemma2 gemma3 glm4_moe gpt_neox gpt_oss granitemoe "
    "granitemoehybrid lfm2 llama llama4_text mistral mixtral modernbert nemotron_h olmo2 opt phi3 "
    "qwen2 qwen2_moe qwen3 qwen3_5 qwen3_5_moe qwen3_5_text qwen3_moe qwen3_next qwen3_vl_moe "
    "xlm-roberta".split()
)

# vLLM loads a quantised output head for all of those but these.
_PLAIN_HEAD = "bloom", "cohere", "falcon_h1", "gemma2", "gpt_oss", "lfm2", "opt", "qwen3_next"

# For these, vLLM also loads experts one by one where the original holds them as one tensor.
_UNSTACKED = (
    "llama4_text",
    "qwen3_5_moe_text",
    "qwen3_vl_moe_text",
    "granitemoe",
    "granitemoehybrid",
)
_TRANSPOSED = ("llama4_text",)  # whose stacks are [experts, inputs, outputs]

# By the type of model and the end of a layer's path: schemes that vLLM gets wrong there, and why.
_UNFIT = [
    ("llama4_text", r"\.[qk]_proj", ["fp8-block"], "vLLM permutes Llama 4's q and k by rows"),
    (
        "llama4_text",
        r"\.experts",
        ["fp8-static", "nvfp4"],
        "Llama 4's experts would be measured under one scale, and stored with one each",
    ),
    ("granitemoehybrid", r"\.experts", ["nvfp4"], "vLLM does not find these experts' input scales"),
]

# vLLM cannot tell these layers of different blocks apart.
_UNNUMBERED = {"falcon_h1": r"\.mamba\.\w+"}


def _mamba_parts(mixer: Any, name: str) -> list[int]:
    """Heights of the parts of a Mamba 2 input projection, which vLLM runs as a fused layer."""
    if name != "in_proj" or not hasattr(mixer, "n_groups"):
        return []
    return [mixer.intermediate_size, mixer.n_groups * mixer.ssm_state_size]


@dataclass
class Place:
    """How a checkpoint can hold one module quantised."""

    parts: naming.Parts = field(default_factory=dict)  # under the names that it will have
    replaced: set[str] = field(default_factory=set)  # the original's tensors
    is_transposed: bool = False
    obstacle: str = ""


class Layout:
    def __init__(self, model: Any, names: Iterable[str]) -> None:
        """`names` are those of a checkpoint's tensors."""
        self._model, self._type = model, model.config.get_text_config().model_type
        self.names = naming.StoredNames(model, names)

    def _unstack(self, path: str, shapes: dict[str, Any]) -> Place:
        halves = {"gate_up_proj": ("gate_proj", "up_proj"), "down_proj": ("down_proj",)}
        if self._type not in _UNSTACKED or [n.rpartition(".")[2] for n in shapes] != list(halves):
            return Place(obstacle="vLLM loads these experts only as the original stores them")

        empty = {name: torch.empty(1, 2, 2) for name in shapes}
        saved = list(naming.as_saved(self._model, empty))
        stored = list(filter(None, map(self.names.find, saved)))
        place = Place(replaced=set(stored), is_transposed=self._type in _TRANSPOSED)
        block = re.sub(r"\.(experts\..*|\w+\.weight)$", "", [*stored, *saved][0])
        for (name, shape), parts in zip(shapes.items(), halves.values(), strict=True):
            height = shape[2 if place.is_transposed else 1] // len(parts)
            for expert in range(shape[0]):
                place.parts[naming.Matrix(name, expert)] = {
                    f"{block}.experts.{expert}.{part}": slice(at * height, (at + 1) * height)
                    for at, part in enumerate(parts)
                }
        return place

    def find(self, path: str) -> Place:
        module = self._model.get_submodule(path)
        shapes = naming.weights_of(path, module)
        if not shapes:
            return Place(obstacle="checkpoints hold only nn.Linear layers and experts quantised")

        place, found = Place(), naming.find_parts(self._model, shapes) or {}
        is_head = module is self._model.get_output_embeddings()  # which may be tied, and not stored
        for matrix, parts in found.items():
            stored = {part: self.names.find(f"{part}.weight") for part in parts}
            if None in stored.values() and not is_head:
                break
            place.replaced |= set(filter(None, stored.values()))
            place.parts[matrix] = {
                (stored[part] or part).removesuffix(".weight"): rows for part, rows in parts.items()
            }

        if found and len(place.parts) == len(found):
            return place
        if isinstance(module, nn.Linear):
            return Place(obstacle="the original checkpoint does not hold it as a layer of its own")
        return self._unstack(path, shapes)

    def limits_of(self, path: str) -> dict[str, Any]:
        """Of a layer that has a weight, as the baseline reports them."""
        model = self._model
        if model.get_submodule(path) is model.get_output_embeddings() and model.can_generate():
            if model.config.model_type not in TESTED.difference(_PLAIN_HEAD):
                return {"kept": "vLLM is not known to load this model's output head quantised"}
        elif not re.search(r"(^|\.)\d+\.", path):
            return {"kept": "engines quantise only the layers of blocks, and the output head"}

        found: dict[str, Any] = {"kept": self.find(path).obstacle}
        for kind, ending, schemes, reason in _UNFIT:
            if kind == self._type and re.search(f"{ending}$", path):
                found |= {"unfit_schemes": schemes, "unfit_reason": reason}
        parent, _, name = path.rpartition(".")
        if any(height % 128 for height in _mamba_parts(self._model.get_submodule(parent), name)):
            reason = "a part of this projection does not have a multiple of 128 outputs"
            found |= {"unfit_schemes": ["fp8-block"], "unfit_reason": reason}
        if self._type in _UNNUMBERED and re.search(f"{_UNNUMBERED[self._type]}$", path):
            found["alike"] = re.sub(r"\.\d+\.", ".*.", path)
        return found
