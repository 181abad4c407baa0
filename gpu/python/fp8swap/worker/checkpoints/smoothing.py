"""Folds SmoothQuant's divisors into the norm before the layers, as no checkpoint can hold them."""

import torch
from torch import Tensor, nn
from torch.func import functional_call

from ..faults import Refusal


def fold_into_norm(path: str, norm: nn.Module, divisor: Tensor) -> dict[str, Tensor]:
    """Its new parameters, by name, with which its output is divided by `divisor`."""
    own = {name: x.float() for name, x in norm.named_parameters(recurse=False)}
    weight, divisor = own["weight"], divisor.to(own["weight"].device)
    sample = torch.linspace(-1, 2, len(weight)).to(weight)[None, None]

    def run(parameters: dict[str, Tensor]) -> Tensor:
        return functional_call(norm, parameters, sample)

    try:
        # Gemma's norms multiply by 1 + weight.
        offset = float(run({name: torch.zeros_like(x) for name, x in own.items()}).any())
        folded = {name: x / divisor for name, x in own.items()}
        folded["weight"] = (weight + offset) / divisor - offset
        is_right = torch.allclose(run(folded) * divisor, run(own), rtol=1e-2, atol=1e-3)
    except (TypeError, RuntimeError):
        is_right = False

    if not is_right:
        raise Refusal(f"Smoothing cannot be folded into {path}. Export without --smooth.")
    return {f"{path}.{name}": x for name, x in folded.items()}
