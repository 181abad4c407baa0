"""What a sentence-transformers model does around its encoder, as its own files say."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from ....checkpoints.source import Source
from ....faults import Refusal

# In the order in which sentence-transformers joins them, with the keys of its older files.
_MODES = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}


def pool(states: Tensor, mask: Tensor, mode: str = "mean") -> Tensor:
    """One vector for each sample, from the tokens that the mask marks."""
    states, mask = states.float(), mask.to(states.device)
    counted = mask.cumsum(1) * mask
    if mode in ("cls", "lasttoken"):
        places = (counted == 1).int().argmax(1) if mode == "cls" else counted.argmax(1)
        return states[torch.arange(len(states)), places]
    if mode == "max":
        return states.masked_fill(mask[..., None] == 0, -torch.inf).amax(1)

    positions = torch.arange(1, mask.size(1) + 1, device=mask.device)
    weights = (mask * positions if mode == "weightedmean" else mask)[..., None]
    total = weights.sum(1)
    return (states * weights).sum(1) / (total.sqrt() if mode == "mean_sqrt_len_tokens" else total)


@dataclass
class Embedding:
    """By default, the mean over the tokens."""

    modes: list[str] = field(default_factory=lambda: ["mean"])
    steps: list[Callable[[Tensor], Tensor]] = field(default_factory=list)
    prompt: str = ""  # that goes before each text
    pools_prompt: bool = True
    is_lower_case: bool = False
    most_tokens: int | None = None

    def __call__(self, states: Tensor, mask: Tensor) -> Tensor:
        vectors = torch.cat([pool(states, mask, mode) for mode in self.modes], 1)
        for step in self.steps:
            vectors = step(vectors)
        return vectors


def _weights(source: Source, folder: str) -> dict[str, Tensor]:
    if path := source.find(f"{folder}/model.safetensors"):
        return safetensors.torch.load_file(path)
    if path := source.find(f"{folder}/pytorch_model.bin"):
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    raise Refusal(f"The model's modules.json names {folder}, which has no weights. Copy it again.")


def _read_step(source: Source, kind: str, folder: str) -> Callable[[Tensor], Tensor]:
    if kind == "Normalize":
        return functional.normalize
    if kind == "Dropout":
        return nn.Identity()
    if kind not in ("Dense", "LayerNorm"):
        raise Refusal(
            f"The model's modules.json has a step of the kind {kind}, which --hf cannot run. "
            "Load it with sentence-transformers in an evaluator, and pass --eval FILE.py."
        )

    own = {key.rpartition(".")[2]: x.float() for key, x in _weights(source, folder).items()}

    def placed(x: Tensor) -> list[Any]:
        return [own[key].to(x.device) if key in own else None for key in ("weight", "bias")]

    if kind == "LayerNorm":
        return lambda x: functional.layer_norm(x, x.shape[1:], *placed(x))

    named = source.settings(f"{folder}/config.json").get("activation_function", "Tanh")
    activation = getattr(nn, named.rpartition(".")[2], None)
    if activation is None:
        raise Refusal(f"{folder} has the activation {named}, which PyTorch lacks. Use --eval.")
    return lambda x: activation()(functional.linear(x, *placed(x)))


def _list_modules(source: Source) -> list[tuple[str, str]]:
    return [(m["type"].rpartition(".")[2], m["path"]) for m in source.settings("modules.json")]


def has_pooling(source: Source) -> bool:
    return "Pooling" in [kind for kind, _ in _list_modules(source)[1:2]]


def read_embedding(source: Source) -> Embedding | None:
    if not has_pooling(source):
        return None

    modules = _list_modules(source)
    pooling = source.settings(f"{modules[1][1]}/config.json")
    named = pooling.get("pooling_mode") or [m for m, key in _MODES.items() if pooling.get(key)]
    modes = [named] if isinstance(named, str) else list(named)
    if not modes or not set(modes) <= _MODES.keys():
        raise Refusal(f"{modules[1][1]}/config.json names no known pooling. Correct that file.")

    encoder = source.settings("sentence_bert_config.json")
    about = source.settings("config_sentence_transformers.json")
    return Embedding(
        modes,
        [_read_step(source, *module) for module in modules[2:]],
        about.get("prompts", {}).get(about.get("default_prompt_name"), ""),
        pooling.get("include_prompt", True),
        encoder.get("do_lower_case", False),
        encoder.get("max_seq_length"),
    )
