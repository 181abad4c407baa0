"""Runs a model with rules under each wrapper, without fp8swap.bind, and says which were right."""

import gc
import json
import sys
import warnings

import peft
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.nn import functional as F

from fp8swap import Rule, Rules, matmul, quantize, swap

RULES = Rules("e4m3", Rule("blocks.0", "e5m2"), Rule("blocks.1.proj", "none"))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.proj = swap(nn.Linear, RULES)(8, 8)

    def forward(self, x):
        return matmul(self.proj(x), x, recipe=RULES)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.Sequential(Block(), Block())

    def forward(self, x):
        return self.blocks(x)

    def by_hand(self, x):
        for block, own, product in zip(
            self.blocks, ("e5m2", "none"), ("e5m2", "e4m3"), strict=True
        ):
            y = F.linear(quantize(x, own), quantize(block.proj.weight, own), block.proj.bias)
            x = quantize(y, product) @ quantize(x, product)
        return x


def sharded(net):
    mesh = init_device_mesh("cpu", (1,))
    for part in (*net.blocks, net):
        fully_shard(part, mesh=mesh)
    return net


def hidden(net):
    gc.freeze()
    return net


WRAPPERS = {
    "ddp": nn.parallel.DistributedDataParallel,
    "fsdp": sharded,
    "peft": lambda net: peft.get_peft_model(net, peft.LoraConfig(target_modules=["proj"])),
    "compile": lambda net: torch.compile(net, backend="aot_eager", fullgraph=True),
    "another root": nn.Sequential,
    "gc.freeze": hidden,
}

dist.init_process_group("gloo", init_method=f"file://{sys.argv[1]}", rank=0, world_size=1)
outcomes = {}
for name, wrap in WRAPPERS.items():
    net, x = Net(), torch.randn(8, 8)
    wanted = net.by_hand(x)
    with warnings.catch_warnings(record=True) as caught:
        is_right = torch.equal(wrap(net)(x), wanted)
    outcomes[name] = is_right or next((str(each.message) for each in caught), False)
print(json.dumps(outcomes))
dist.destroy_process_group()
