"""Attention over one whole sequence, with no cache."""

import torch
from vllm.model_executor.layers.attention import Attention, MLAAttention

from .rounding import through_e4m3


def attend(q, k, v, scale, is_causal=True, window=None, cap=None, slopes=None, sinks=None):
    k, v = (x.repeat_interleave(q.shape[1] // x.shape[1], 1).float() for x in (k, v))
    scores = torch.einsum("qhd,khd->hqk", q.float(), k) * scale
    scores = cap * torch.tanh(scores / cap) if cap else scores
    behind = torch.arange(len(q))[:, None] - torch.arange(len(q))
    if slopes is not None:
        scores = scores - torch.as_tensor(slopes).view(-1, 1, 1) * behind
    is_hidden = (behind.abs() >= (window or len(q))) | ((behind < 0) & is_causal)
    scores = scores.masked_fill(is_hidden, -torch.inf)
    if sinks is not None:
        scores = torch.cat([scores, sinks.view(-1, 1, 1).expand(-1, len(q), 1)], -1)
    return torch.einsum("hqk,khd->qhd", scores.softmax(-1)[..., : len(k)], v).flatten(1).to(q.dtype)


def attention(self, query, key, value, **_):
    q = query.reshape(len(query), self.num_heads, -1)
    k, v = (x.reshape(len(x), self.num_kv_heads, -1) for x in (key, value))
    if self.kv_cache_dtype.startswith("fp8"):
        scales = (x.view(-1, 1) for x in (self._k_scale, self._v_scale, self._q_scale.max()))
        k, v, q = map(through_e4m3, (k, v, q), scales)

    more = (getattr(self.impl, name, None) for name in ("logits_soft_cap", "alibi_slopes", "sinks"))
    return attend(q, k, v, self.impl.scale, self.attn_type == "decoder", self.sliding_window, *more)


def latent_attention(self, q, latent, k_pe, **_):
    kv = self.kv_b_proj(latent)[0].view(len(q), self.num_heads, -1)
    k, v = kv.split([self.qk_nope_head_dim, self.v_head_dim], -1)
    return attend(q, torch.cat([k, k_pe.expand(-1, self.num_heads, -1)], -1), v, self.scale)


def install():
    Attention.forward, MLAAttention.forward = attention, latent_attention
