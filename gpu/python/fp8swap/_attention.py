"""`scaled_dot_product_attention` as plain PyTorch around the casts of Q, K, V and P."""

import math

import torch
from torch import Tensor

from ._cast import cast
from ._native import Role


def _mask_scores(scores: Tensor, mask: Tensor | None, is_causal: bool) -> Tensor:
    if is_causal:
        visible = torch.ones(scores.shape[-2:], dtype=torch.bool, device=scores.device).tril()
        scores = scores.masked_fill(~visible, -math.inf)

    if mask is None:
        return scores
    return torch.where(mask, scores, -math.inf) if mask.dtype == torch.bool else scores + mask


def attention(
    recipe: str,
    /,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    device = query.device.type
    has_autocast = device != "meta" and torch.is_autocast_enabled(device)
    if has_autocast:
        dtype = torch.get_autocast_dtype(device)
        with torch.autocast(device, enabled=False):
            arguments = (query, key, value, attn_mask, dropout_p, is_causal)
            return attention(recipe, *arguments, scale=scale, enable_gqa=enable_gqa).to(dtype)

    q = cast(query.float(), recipe, Role.QUERY, -1)
    k = cast(key.float(), recipe, Role.KEY, -1)
    v = cast(value.float(), recipe, Role.VALUE, -2)
    if enable_gqa:
        k = k.repeat_interleave(q.size(-3) // k.size(-3), -3)
        v = v.repeat_interleave(q.size(-3) // v.size(-3), -3)

    scores = q @ k.mT * (1 / math.sqrt(q.size(-1)) if scale is None else scale)
    scores = _mask_scores(scores, attn_mask, is_causal)
    if scores.size(-1) == 0:
        return (scores @ v).to(query.dtype)

    # As in fused kernels, P is cast before the division. A row that sees nothing gives zeros.
    peak = scores.detach().amax(-1, keepdim=True)
    p = (scores - peak.masked_fill(peak == -math.inf, 0.0)).exp()
    total = p.sum(-1, keepdim=True)
    p = cast(p, recipe, Role.PROBABILITY, -1)
    if dropout_p > 0.0:
        p = torch.dropout(p, dropout_p, train=True)
    return (p @ v / total.masked_fill(total == 0.0, 1.0)).to(query.dtype)
