"""Estimates of each layer's harm, held against measuring that layer alone."""

import json

import pytest
import torch

from fp8swap.worker.observers.estimating.harms import _probe_logits
from support import fp8swap, write_tree

MODEL = """\
import torch
from torch import nn
from torch.nn import functional as F

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(16, 16, 3, padding=1)
        self.proj = nn.Linear(16, 16)
        self.head = nn.Linear(16, 32)

    def forward(self, x):
        y = self.conv(x.mT).mT
        y += F.scaled_dot_product_attention(y, self.proj(y), x)
        y = y + torch.einsum("bij,bik,blk->blj", y, x, x) / 100
        return self.head(y)

torch.manual_seed(0)
net, x = Net().eval(), torch.randn(64, 16, 16)
"""

RETURNS = {
    "logits of several batches": '{"logits": torch.cat([net(part) for part in x.split(16)])}',
    "what is made of the output": '{"count": torch.tensor([1]), "scores": net(x).tanh()[:, 3]}',
}


def rank(folder, returned, *options, model=MODEL):
    evaluator = "import torch\nfrom model import net, x\n@torch.inference_mode()\n"
    write_tree(
        folder, {"model.py": model, "check.py": f"{evaluator}def evaluate(): return {returned}"}
    )
    selection = ["--select", "path:model.py status:any", "--split", "--json"]
    done = fp8swap("rank", "--eval", folder / "check.py", *selection, *options)
    return json.loads(done.out), done.err


@pytest.mark.parametrize(
    ("kind", "metric"), list(zip(RETURNS, ["logits.kl", "scores.relative_error"], strict=True))
)
def test_every_kind_of_site_is_estimated_under_several_recipes(kind, metric, tmp_path):
    options = ["--recipe", "e4m3", "--recipe", "e5m2", "--by", metric]
    estimated, measured = (
        rank(tmp_path, RETURNS[kind], *options, *more)[0] for more in (["--estimate"], [])
    )
    assert estimated["estimated"] and not measured["estimated"]

    got, want = (
        {(row["id"], row["recipe"]): row["delta"] for row in ranking["sites"]}
        for ranking in (estimated, measured)
    )
    assert len(want) == 2 * 7
    assert got == pytest.approx(want, rel=0.4)


BLOCKS = """\
import os, torch
from torch import nn
from torch.utils.checkpoint import checkpoint

class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(16, 4096)
        self.down = nn.Linear(4096, 16)

    def forward(self, x, gain):
        with torch.no_grad():
            wide = self.up(x).tanh()
        return x + gain * self.down(wide)

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(Block() for _ in range(16))

    def forward(self, x):
        for block in self.blocks:
            x = {call}
        return x

torch.manual_seed(0)
device = os.environ["FP8SWAP_DEVICE"]
net, x = Net().to(device), torch.randn({rows}, 16, device=device)
"""

FULL_ONCE = """
faults = [torch.cuda.OutOfMemoryError()]

def run_out(*_):
    if torch.is_grad_enabled() and faults:
        raise faults.pop()

net.blocks[9].register_forward_hook(run_out)
"""

# The blocks' activations and errors take 2 GB together.
SMALL_GPU = """
total = torch.cuda.get_device_properties(0).total_memory
torch.cuda.set_per_process_memory_fraction(2**30 / total)
"""


def estimate_blocks(folder, device, call="block(x, gain=2)", rows=64, more=""):
    model = BLOCKS.format(call=call, rows=rows) + more
    options = "--estimate", "--device", device
    ranking, messages = rank(folder, '{"logits": net(x)}', *options, model=model)
    assert ranking["estimated"], messages
    assert len(ranking["sites"]) == 3 * 16
    return sorted(row["delta"] for row in ranking["sites"])


def test_checkpointing_and_a_full_gpu_change_no_estimate(tmp_path):
    plain = estimate_blocks(tmp_path / "plain", "cpu")
    assert estimate_blocks(tmp_path / "full", "cpu", more=FULL_ONCE) == plain

    call = "checkpoint(block, x, gain=2, use_reentrant=False)"
    assert estimate_blocks(tmp_path / "own", "cpu", call) == plain


def test_a_backward_pass_larger_than_the_gpu_goes_by_blocks(tmp_path, gpu):
    plain = estimate_blocks(tmp_path / "plain", gpu, rows=4096)
    assert estimate_blocks(tmp_path / "small", gpu, rows=4096, more=SMALL_GPU) == plain


def test_without_a_gradient_it_says_so_and_measures(tmp_path):
    ranking, messages = rank(tmp_path, "net(x).sum().item()", "--estimate")
    assert "no floating tensor" in messages
    assert not ranking["estimated"] and all(row["delta"] for row in ranking["sites"])


@pytest.mark.parametrize("classes", [2, 7])
def test_the_probe_has_the_curvature_of_kl_as_its_covariance(classes):
    logits = torch.linspace(-2, 1, classes)
    draws = [
        _probe_logits(logits.expand(64, -1), torch.Generator().manual_seed(n)) for n in range(500)
    ]
    probes, p = torch.cat(draws), logits.softmax(0)
    slack = 1e-5 if classes == 2 else 0.01
    torch.testing.assert_close(
        probes.T @ probes / len(probes), p.diag() - p.outer(p), rtol=0, atol=slack
    )
