"""The parts of the models in this process."""

from torch import nn

from ..._runtime.models import models
from ..streaming.lockstep import find_blocks
from . import origins


def modules_of_models() -> list[nn.Module]:
    return list({id(part): part for model in models() for part in model.modules()}.values())


def blocks() -> list[nn.Module]:
    return [block for model in models() for block in find_blocks(model)]


def describe_models() -> dict[str, int | bool]:
    """What the cost model needs beyond the layers."""
    parts = modules_of_models()
    weights = {id(weight): weight for part in parts for weight in part.parameters(recurse=False)}
    return {
        "parameters": sum(x.numel() for x in weights.values() if not nn.parameter.is_lazy(x)),
        "generates": any(getattr(type(part), "can_generate", bool)() for part in parts),
        "untrained": origins.is_untrained(parts),
    }
