"""The start of attention in Stable Diffusion's CLIP encoder, as MIGraphX met it."""

import torch

BATCH, LENGTH, WIDTH, HEADS = 24, 77, 768, 12


def inputs(device="cpu", dtype=torch.float32):
    shapes = [(BATCH, LENGTH, WIDTH), (WIDTH, 3 * WIDTH), (WIDTH,), (WIDTH,), (WIDTH,)]
    return [torch.randn(shape, device=device, dtype=dtype) / 4 for shape in shapes]


def scores_and_values(x, weight, bq, bk, bv, d=WIDTH):
    qkv = x @ weight
    q = (qkv[..., :d] + bq) * 0.125
    k = qkv[..., d : 2 * d] + bk
    v = qkv[..., 2 * d :] + bv
    q = q.view(BATCH, LENGTH, HEADS, -1).transpose(1, 2)
    k = k.view(BATCH, LENGTH, HEADS, -1).transpose(1, 2)
    return q @ k.mT, v
