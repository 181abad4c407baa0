"""What a run reports besides its delta, and the runs that are kept."""

import copy
import csv
import json
import math
import shlex
import shutil
import statistics

import pytest
import torch

import fp8swap as ops
from fp8swap.worker.evaluation import report
from fp8swap.worker.evaluation.comparison import compare
from fp8swap.worker.evaluation.outputs import collect
from fp8swap.worker.evaluation.request import Request
from fp8swap.worker.observers import observing
from fp8swap.worker.observers.flops.meter import FlopMeter
from support import CASES, fp8swap, run, write_tree

MODEL = """\
import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, gain):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(8, 8) * gain)

    def forward(self, x):
        return torch.tanh(x @ self.weight)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.Sequential(Block(1), Block(1000), Block(1))
        self.attend = nn.MultiheadAttention(8, 2)

    def forward(self, x):
        return self.attend(*[self.blocks(x)] * 3)[0]
"""

EVALUATOR = """\
import torch, fp8swap
from model import Net

net, x = fp8swap.bind(Net()), torch.randn(4, 8)


def evaluate():
    return {"=loss|*": net(x).square().mean()}
"""


@pytest.fixture
def layered(tmp_path):
    return (
        write_tree(tmp_path / "it's code", {"model.py": MODEL, "check.py": EVALUATOR}) / "check.py"
    )


def test_layers_coverage_and_the_first_nan_are_named(layered):
    result = run(
        *("--eval", layered, "--select", "kind:matmul"),
        *("--recipe", "e4m3,block=none,overflow=ieee", "--skip", "blocks.2"),
    )
    (site,) = result["sites"]

    assert result["first_nan"] == {"id": site["id"], "path": "blocks.1"}
    assert site["operands"] == "float32 [4,8] [8,8]"
    assert [layer["path"] for layer in site["layers"]] == ["blocks.0", "blocks.1", "blocks.2"]
    assert 25 < site["layers"][0]["sqnr_db"] < 40
    assert site["layers"][1]["tensors"]["b"]["clipped"] > 20
    assert site["layers"][2]["tensors"] == {}

    block, attention = 2 * 4 * 8 * 8, 4 * (2 * 4 * 8 * 8) + 2 * (2 * 4 * 4 * 8)
    assert result["flops_emulated"] == pytest.approx(2 * block / (3 * block + attention))
    assert result["flops_off"] == pytest.approx((block + attention) / (3 * block + attention))
    assert result["unreached"] == {}


@pytest.mark.parametrize(
    ("words", "count"),
    [
        ("module:blocks.1 dtype:float32 shape:8 calls:>2 flops:<50%", 1),
        ("dtype:float", 0),
        ("calls:4", 0),
    ],
)
def test_sites_are_filtered_by_what_they_did(words, count, layered):
    assert fp8swap("scan", "--eval", layered, "--select", words).out.count("\n") == count


def test_a_skip_needs_no_bind():
    model = torch.nn.Sequential(ops.swap(torch.nn.Linear, "e2m1,skip=0")(4, 4))
    x = torch.randn(4)
    want = torch.nn.functional.linear(x, model[0].weight, model[0].bias)
    assert torch.equal(model(x), want)
    assert torch.equal(torch.compile(model, backend="eager")(x), want)


def test_the_interval_is_students_on_paired_differences():
    before, shifts = torch.randn(10).double() * 100, torch.randn(10).double()
    (row,) = compare(*(collect({"loss": ops.Samples(x)}) for x in (before, before + shifts)))
    margin = 2.2622 * statistics.stdev(shifts.tolist()) / math.sqrt(10)

    assert float(row["low"]) == pytest.approx(shifts.mean().item() - margin, rel=1e-3)
    assert float(row["high"]) == pytest.approx(shifts.mean().item() + margin, rel=1e-3)


def test_a_baseline_that_never_repeats_is_noise(layered):
    layered.write_text(EVALUATOR.replace(".mean()", ".mean().item() * __import__('time').time()"))
    result = run("--eval", layered)
    assert result["metrics"]["=loss|*"]["noise"] > 0
    assert any("noise" in note for note in result["notes"])


def test_runs_are_kept_compared_reported_and_repeated(layered, tmp_path):
    report, table = tmp_path / "report.md", tmp_path / "report.CSV"
    first = run(
        "--eval",
        layered,
        "--recipe",
        "e2m1",
        "--budget",
        "=loss|*=1e-9",
        "--report",
        report,
        status=3,
    )
    fp8swap("run", "--eval", layered, "--budget", "=loss|*=1000%")

    assert [json.loads(line)["recipe"] for line in fp8swap("runs", "--json").out.splitlines()] == [
        "e2m1",
        "e4m3",
    ]
    assert json.loads(fp8swap("runs", 1, "--json", "--report", table).out) == first
    assert "(e2m1 to e4m3)" in fp8swap("runs", 1, 2).out
    assert r"| =loss\|\* |" in report.read_text()

    with open(table, newline="") as file:
        rows = {row[1]: row[2:] for row in csv.reader(file)}
    assert float(rows["'=loss|*"][2]) == first["metrics"]["=loss|*"]["delta"]

    (tmp_path / "plan.json").write_text(rows["plan.json"][0])
    again = run(*shlex.split(rows["command"][0])[2:], cwd=tmp_path)
    assert again["metrics"] == first["metrics"]
    assert '"e2m1"' in fp8swap("patch", layered.parent, "--plan", "run:1").out


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["tune", "--demo"], 2, "needs a budget"),
        (["run", "--demo", "--budget", "1%"], 2, "METRIC=AMOUNT"),
        (["run", "--demo", "--report", "out.pdf"], 2, ".md or .csv"),
        (["run", "--demo", "--rule", "head"], 2, "GLOB=RECIPE"),
        (["rank", "--demo", "--launcher", "false"], 1, "(false) exited"),
        (["runs", "9"], 1, "no run 9"),
    ],
)
def test_mistakes_are_explained(arguments, status, message):
    assert message in fp8swap(*arguments, status=status).err


def test_a_run_kept_by_the_first_release_opens_whole(home):
    shutil.copytree(CASES / "stored" / "runs-1", home / "state" / "fp8swap" / "runs")
    stored = json.loads(next((CASES / "stored" / "runs-1").rglob("*.json")).read_text())["result"]
    opened = json.loads(fp8swap("runs", 1, "--json").out)
    for name, metric in stored["metrics"].items():
        opened["metrics"][name] = {key: opened["metrics"][name][key] for key in metric}
    assert {key: opened[key] for key in stored if key != "sites"} == {
        k: v for k, v in stored.items() if k != "sites"
    }
    assert [site["tensors"] for site in opened["sites"]] == [
        site["tensors"] for site in stored["sites"]
    ]


@pytest.mark.skipif(torch.__version__ < "2.5", reason="PyTorch 2.4 has no grouped queries")
def test_the_flops_of_grouped_queries_are_counted(device):
    q, k = (torch.randn(1, heads, 16, 64, device=device).bfloat16() for heads in (8, 2))
    with FlopMeter() as meter:
        torch.nn.functional.scaled_dot_product_attention(q, k, k, enable_gqa=True)
    assert meter.total == 2 * (2 * 8 * 16 * 16 * 64)


def flex(x):
    attention = pytest.importorskip("torch.nn.attention.flex_attention")
    return attention.flex_attention(*[x[None, None]] * 3)


def jagged(x):
    rows = torch.nested.nested_tensor([x, x[:3]], layout=torch.jagged)
    return torch.nn.functional.linear(rows, x)


def whole_graph(x):
    return torch.compile(lambda y: y @ y, backend="eager", fullgraph=True)(x)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize(
    ("function", "rows"),
    [
        (lambda x: torch.nn.GRU(16, 16, device=x.device)(x), 6 * 16),
        (lambda x: torch.nn.LSTM(16, 16, device=x.device)(x), 8 * 16),
        (lambda x: torch.linalg.multi_dot([x, x, x]), 2 * 16),
        (flex, 2 * 16),
        (jagged, 16 + 3),
        (whole_graph, 16),
        (lambda x: copy.deepcopy(torch.nn.Linear(16, 16, device=x.device))(x), 16),
    ],
)
def test_flops_are_counted_however_a_product_is_reached(function, rows, mode, device):
    for request in (Request(), Request(count_flops=True)):  # as the baseline does
        with mode(), observing.following(request):
            function(torch.randn(16, 16, device=device))
    assert report.findings().flops == 2 * rows * 16 * 16
