"""Times a training step of two decoder layers of Llama 8B's shapes, as a multiple of bf16's.

"Audited" is a sampled step of `fp8swap run`, which also measures each product.
"""

import sys
from collections import defaultdict

import torch
from timing import options, seconds
from torch import nn
from torch.nn import functional as F

import fp8swap
from fp8swap._emu.statistics import Statistics
from fp8swap._ops.calls import emulate_in
from fp8swap._runtime.scopes import UNBOUND
from fp8swap.worker.evaluation.current import Site
from fp8swap.worker.observers.training.audit import Audit

RECIPES = "te-current", "ao-rowwise", "te-mxfp8", "te-nvfp4", "te-hybrid"


class Block(nn.Module):
    def __init__(self, linear, width):
        super().__init__()
        hidden = width * 7 // 2
        sizes = [(width, n) for n in (width, width // 4, width // 4, width, hidden, hidden)]
        self.parts = nn.ModuleList(linear(*size, bias=False) for size in [*sizes, (hidden, width)])

    def forward(self, x):
        q, k, v, out, gate, up, down = self.parts
        y = F.rms_norm(x, x.shape[-1:])
        heads = [part(y).unflatten(-1, (-1, 128)).transpose(1, 2) for part in (q, k, v)]
        mixed = F.scaled_dot_product_attention(*heads, is_causal=True, enable_gqa=True)
        x = x + out(mixed.transpose(1, 2).flatten(2))
        y = F.rms_norm(x, x.shape[-1:])
        return x + down(F.silu(gate(y)) * up(y))


class Audited(nn.Linear):
    def forward(self, x):
        if not hasattr(self, "probe"):
            self.probe = Site(0, "te-current").new_layer(UNBOUND)
            self.probe.observe_with(Audit())
            self.probe.statistics = defaultdict(Statistics)
        return emulate_in(self.probe, F.linear, x, self.weight)


def time_step(linear, chosen, compiles):
    width, length = (4096, 2048) if chosen.on_gpu else (512, 32)
    with torch.device(chosen.device):
        model = fp8swap.bind(nn.Sequential(Block(linear, width), Block(linear, width)).bfloat16())
        x = torch.randn(4, length, width, dtype=torch.bfloat16, requires_grad=True)
    torch.compiler.reset()
    forward = torch.compile(model) if compiles else model

    def step():
        model.zero_grad()
        forward(x).float().square().mean().backward()

    return seconds(step, 3, 5)


def main():
    chosen = options(__doc__, compiled="compile the model")
    plain = time_step(nn.Linear, chosen, chosen.compiled)
    print(f"bf16: {plain * 1e3:.1f} ms")

    layers = {recipe: fp8swap.swap(nn.Linear, recipe) for recipe in RECIPES}
    for name, linear in (layers if chosen.compiled else layers | {"audited": Audited}).items():
        print(f"{name}: {time_step(linear, chosen, chosen.compiled) / plain:.2f}")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
