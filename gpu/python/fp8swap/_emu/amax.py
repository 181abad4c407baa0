"""The greatest magnitude of a tensor, or of each of its heads."""

import torch
from torch import Tensor

from .recipe import Recipe


def count_heads(x: Tensor) -> int:
    """Of [batch, heads, length, depth]. With fewer dimensions, heads look like samples."""
    return x.size(-3) if x.dim() >= 4 else 1


def measure_amax(x: Tensor, heads: int = 1) -> Tensor:
    """One f32 value for each head. The matrices of `x` belong to the heads in turn."""
    if not x.numel():
        return x.new_zeros(heads, dtype=torch.float32)
    if heads == 1 and x.is_cuda:
        return torch.linalg.vector_norm(x.detach(), torch.inf, dtype=torch.float32).view(1)
    if heads == 1:  # on a CPU, this is the quicker
        least, greatest = x.detach().aminmax()
        return torch.maximum(-least, greatest).float().view(1)
    return x.detach().abs().amax((-2, -1)).reshape(-1, heads).amax(0).float()


def for_heads(amax: Tensor, heads: int) -> Tensor:
    """Query heads that share a K or a V are neighbours, and may come repeated or as one."""
    amax = amax.flatten()
    if len(amax) % heads == 0:
        return amax if len(amax) == heads else amax.view(heads, -1).amax(1)
    if heads % len(amax) == 0:
        return amax.repeat_interleave(heads // len(amax))
    return amax.amax().repeat(heads)


def merged_amax(known: Tensor | None, amax: Tensor) -> Tensor:
    """It keeps the fewer heads, which is how a cache holds those that are shared."""
    if known is None:
        return amax
    heads = min(len(known), len(amax))
    return torch.maximum(for_heads(known.to(amax.device), heads), for_heads(amax, heads))


def without_masks(addend: Tensor, recipe: Recipe) -> Tensor:
    mask = recipe.get("mask")
    return addend if mask == "none" else addend.masked_fill(addend <= float(mask), 0)
