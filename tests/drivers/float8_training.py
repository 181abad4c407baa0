"""Prints how far a linear layer's three products are from torchao's, for each exported config.

The arguments are pairs of a recipe and the file that `export --torchao` wrote for it.
"""

import copy
import dataclasses
import json
import runpy
import sys

import torch
from torch import nn
from torchao.float8.float8_linear import Float8Linear

import fp8swap


def products(layer, x, gradient):
    x = x.clone().requires_grad_()
    out = layer(x)
    return out, *torch.autograd.grad(out, [x, layer.weight], gradient)


def differences(recipe, path):
    torch.manual_seed(0)
    exported = runpy.run_path(path)
    ours = fp8swap.swap(nn.Linear, recipe)(64, 128, bias=False)
    plain = nn.Linear(64, 128, bias=False)
    plain.load_state_dict(ours.state_dict())
    config = dataclasses.replace(exported["config"], emulate=True)
    theirs = Float8Linear.from_float(copy.deepcopy(plain), config)

    x, gradient = (torch.randn(96, n) * torch.randn(96, 1).exp() for n in (64, 128))
    pairs = zip(products(ours, x, gradient), products(theirs, x, gradient), strict=True)
    model = exported["convert"](nn.Sequential(*[nn.Linear(16, 16) for _ in range(7)]))
    return {
        "errors": [float(((a - b).norm() / b.norm()).detach()) for a, b in pairs],
        "converted": [name for name, part in model.named_children() if type(part) is Float8Linear],
    }


arguments = zip(sys.argv[1::2], sys.argv[2::2], strict=True)
print(json.dumps({recipe: differences(recipe, path) for recipe, path in arguments}))
