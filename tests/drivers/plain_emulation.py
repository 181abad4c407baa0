"""Holds the default delta of a language model against an emulation written in plain PyTorch.

Usage: plain_emulation.py MODEL SAMPLES. Only the loaded model and its batches come from fp8swap.
"""

import os
import sys
from pathlib import Path

import torch
from torch.nn import functional as F

from fp8swap.worker.evaluators.hub import loading

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import run


def e4m3(x):
    step = x.abs().max() / 448
    return (x / step).clamp(-448, 448).to(torch.float8_e4m3fn).float() * step


def attention(q, k, v, attn_mask=None, is_causal=False, scale=None, **_):
    k, v = (e4m3(x).repeat_interleave(q.size(1) // x.size(1), 1) for x in (k, v))
    scores = e4m3(q) @ k.mT * scale
    seen = torch.ones(scores.shape[-2:], dtype=torch.bool).tril() if is_causal else attn_mask
    scores.masked_fill_(~seen, -torch.inf)
    p = (scores - scores.amax(-1, keepdim=True)).exp()
    return e4m3(p) @ v / p.sum(-1, keepdim=True)


def predict(model, batch):
    """The log-probabilities at each position that has a next token, and those tokens."""
    has_next = batch["attention_mask"][:, 1:].bool()
    logits = model(**batch).logits[:, :-1][has_next]
    return logits.log_softmax(-1), batch["input_ids"][:, 1:][has_next]


@torch.no_grad()
def main(name, samples):
    metrics = run("--hf", name, "--samples", samples, "--device", "cpu")["metrics"]
    print(f"fp8swap: perplexity {metrics['perplexity']}, KL {metrics['logits.kl']['patched']:.5f}")

    os.environ["FP8SWAP_DEVICE"] = "cpu"
    options = {"model": name, "dtype": "float32", "samples": int(samples), "data": None}
    evaluator, batches = loading.load(options | {"batch": 0, "trust": False}), []
    model = evaluator.model
    with model.register_forward_pre_hook(lambda *call: batches.append(call[2]), with_kwargs=True):
        evaluator.evaluate()

    plain = [predict(model, batch) for batch in batches]
    torch.nn.Linear.forward = lambda self, x: F.linear(e4m3(x), e4m3(self.weight), self.bias)
    F.scaled_dot_product_attention = attention
    rounded = [predict(model, batch) for batch in batches]

    (before, tokens), (after, _) = (map(torch.cat, zip(*x, strict=True)) for x in (plain, rounded))
    perplexities = [F.nll_loss(x, tokens).exp().item() for x in (before, after)]
    divergence = F.kl_div(after, before, reduction="batchmean", log_target=True)
    print(f"PyTorch: perplexity {perplexities}, KL {divergence:.5f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
