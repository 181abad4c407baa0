"""rank and tune, on a model with a planted outlier, and across several workers."""

import itertools
import json
import os
import runpy
import shutil
import signal
import subprocess
import time

import pytest
import torch

import fp8swap as ops
from support import CASES, PROGRAM, fp8swap, run, write_tree

WIDTHS = [16, 48, 24, 80, 32, 64, 96, 40, 8]

MODEL = (
    """\
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
"""
    + "".join(
        f"        self.l{i} = nn.Linear({a}, {b})\n"
        for i, (a, b) in enumerate(itertools.pairwise(WIDTHS))
    )
    + """\
        self.l5.weight.data[0, 0] = 30000
        self.l6.weight.data[:, 0] = 0

    def forward(self, x):
        for layer in self.children():
            x = torch.tanh(layer(x)) * 2
        return x
"""
)

EVALUATOR = """\
import os
import torch
import fp8swap
from model import Net

torch.manual_seed(0)
device = os.environ.get("FP8SWAP_DEVICE", "cpu")
net, x = fp8swap.bind(Net().to(device)), torch.randn(2, 256, 16).to(device)


def is_on(number):
    return hasattr(getattr(net, f"l{number}"), "fp8_recipe")


def evaluate():
    if trap := os.environ.get("TRAP"):
        exec(trap)
    return {"y": net(x[0])}


def holdout():
    return {"y": net(x[1])}
"""

PLAIN_NUMBER = """
del holdout
with torch.no_grad():
    exact = x[0]
    for layer in net.children():
        exact = torch.tanh(torch.inner(exact, layer.weight) + layer.bias) * 2


def evaluate():
    return {"error": float((net(x[0]) - exact).norm() / exact.norm())}
"""


@pytest.fixture
def planted(tmp_path):
    return write_tree(tmp_path, {"model.py": MODEL, "check.py": EVALUATOR}) / "check.py"


def command(name, evaluator, *arguments, **options):
    return json.loads(fp8swap(name, "--json", "--eval", evaluator, *arguments, **options).out)


def test_rank_puts_the_planted_outlier_first(planted, device):
    ranked = command("rank", planted, "--device", device)
    deltas = [site["delta"] for site in ranked["sites"]]

    assert ranked["sites"][0]["id"] == "model.py:Net.__init__:linear:5"
    assert deltas == sorted(deltas, reverse=True) and len(deltas) == 8
    alone = run("--eval", planted, "--device", device, "--select", f"id:{ranked['sites'][3]['id']}")
    assert alone["metrics"]["y.relative_error"]["delta"] == deltas[3]


def test_rank_compares_recipes_and_splits_sites_by_path(trained_demo):
    recipes = [f"--recipe={name}" for name in ("e4m3", "e2m1", "e5m2")]
    ranked = json.loads(fp8swap("rank", "--demo", "--json", "--by", "kl", *recipes).out)
    assert [entry["recipe"] for entry in ranked["recipes"]] == ["e2m1", "e5m2", "e4m3"]

    split = json.loads(
        fp8swap("rank", "--demo", "--json", "--split", "--select", "scope:FeedForward").out
    )
    want = {
        f"{block}.feed.{name}" for block in ("first", "second") for name in ("gate", "up", "down")
    }
    assert {entry["path"] for entry in split["sites"]} == want
    assert len({entry["delta"] for entry in split["sites"]}) == 6


def exhaustive_optimum(planted, budget, monkeypatch):
    monkeypatch.syspath_prepend(planted.parent)
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    loaded = runpy.run_path(str(planted))
    layers, flops = list(loaded["net"].children()), [a * b for a, b in itertools.pairwise(WIDTHS)]

    @torch.no_grad()
    def output(choice, x=loaded["x"][0]):
        for layer, on in zip(layers, choice, strict=True):
            linear = ops.swap(torch.nn.functional.linear, "e4m3" if on else "none")
            x = torch.tanh(linear(x, layer.weight, layer.bias)) * 2
        return x

    exact = output([0] * 8)
    choices = itertools.product((0, 1), repeat=8)
    fitting = [c for c in choices if (output(c) - exact).norm() <= budget * exact.norm()]
    return max(sum(itertools.compress(flops, choice)) for choice in fitting) / sum(flops)


@pytest.mark.parametrize("budget", [0.045, 0.06])
def test_tune_comes_near_the_exhaustive_optimum(budget, planted, monkeypatch):
    tuned = command(
        "tune",
        planted,
        "--budget",
        f"relative_error={budget}",
        "--safer",
        "none",
        "--device",
        "cpu",
    )
    best = exhaustive_optimum(planted, budget, monkeypatch)

    assert 0.2 < best < 0.9
    assert tuned["flops_emulated"] >= 0.98 * best
    assert tuned["metrics"]["y.relative_error"]["patched"] <= budget
    assert tuned["evaluations"] <= 12
    assert tuned["verified"]
    assert tuned["held_out_metrics"] != tuned["metrics"]


def test_tune_tries_a_safer_recipe_before_it_gives_a_site_up(planted, device, tmp_path):
    arguments = [
        "--budget",
        "y.relative_error=10%",
        "--device",
        device,
        "-o",
        tmp_path / "out.patch",
    ]
    tuned = command("tune", planted, *arguments)
    recipes = [site["recipe"] for site in tuned["sites"]]

    assert tuned["flops_emulated"] == 1
    assert recipes[5] == "e4m3,block=1x32" and "e4m3" in recipes
    assert (tmp_path / "out.patch").read_text().count("block=1x32") == recipes.count(recipes[5])


def test_sites_are_tuned_to_a_budget_on_a_plain_number(planted):
    planted.write_text(EVALUATOR + PLAIN_NUMBER)
    flags = "--safer", "none", "--device", "cpu", "--select", "path:model.py kind:linear"
    tuned = command("tune", planted, "--budget", "error=0.06", *flags)
    assert tuned["flops_emulated"] > 0.4 and tuned["metrics"]["error"]["delta"] <= 0.06

    # No site is measured alone where the whole selection fits.
    assert command("tune", planted, "--budget", "error=1", *flags)["evaluations"] == 2


def test_a_lost_workers_trial_is_tried_again_through_a_launcher(planted, tmp_path):
    # Like ssh, this launcher starts elsewhere, and gives its arguments to a shell.
    write_tree(tmp_path, {"hop": '#!/bin/sh\necho >>"$0.log"\ncd / && exec sh -c "$*"\n'})
    (tmp_path / "hop").chmod(0o755)
    trap = "if is_on(2) and not os.path.exists('died'): os.mkdir('died'); os._exit(9)"

    arguments = ["--launcher", "./hop", "--workers", 2, "--device", "cpu"]
    spread = command("rank", planted, *arguments, env={"TRAP": trap}, cwd=tmp_path)
    unstored = {"XDG_STATE_HOME": str(tmp_path / "other state")}
    assert spread == command("rank", planted, "--device", "cpu", env=unstored)
    assert (tmp_path / "hop.log").read_text().count("\n") == 3


@pytest.mark.parametrize("name", ["rank", "tune"])
def test_a_stopped_search_keeps_what_it_found_and_goes_on(name, planted, tmp_path):
    # After the baseline, rank measures three sites; tune tries all, estimates, and tries a plan.
    trap = (
        "evaluate.count = getattr(evaluate, 'count', 0) + any(map(is_on, range(8)))\n"
        "if evaluate.count > 3: os.mkdir('stuck'); __import__('time').sleep(99)"
    )
    budget = ["--budget", "relative_error=0.06", "--safer", "none"] * (name == "tune")
    process = subprocess.Popen(
        [PROGRAM, name, "--json", "--eval", planted, *budget],
        stdout=subprocess.PIPE,
        cwd=tmp_path,
        env={**os.environ, "TRAP": trap},
    )
    while not (tmp_path / "stuck").exists():
        assert process.poll() is None
        time.sleep(0.05)

    process.send_signal(signal.SIGTERM)
    found = json.loads(process.communicate()[0])
    assert process.returncode == 1
    assert len(found["sites"]) == 3
    assert "cut short" in fp8swap("runs").out

    measured = "list(filter(is_on, range(8))) == [0]" if name == "rank" else "is_on(0) and is_on(5)"
    trap = f"assert not ({measured}), 'measured twice'"
    again = fp8swap(name, "--eval", planted, *budget, env={"TRAP": trap})
    assert f"{3 if name == 'rank' else 2} trials had been measured before" in again.out + again.err
    assert json.loads(fp8swap("runs", "--search", "all", "--json").out)["state"] == "complete"


def test_a_ranking_of_version_1_opens_whole(home):
    shelf = shutil.copytree(CASES / "stored" / "searches-1", home / "state/fp8swap/searches")
    stored = json.loads(next(shelf.rglob("*.json")).read_text())
    assert json.loads(fp8swap("runs", "--search", 1, "--json").out) == stored["ranking"]


def test_a_run_of_version_2_opens_with_its_frontier(home):
    shelf = shutil.copytree(CASES / "stored" / "runs-2", home / "state/fp8swap/runs")
    stored = json.loads(next(shelf.rglob("*.json")).read_text())["result"]
    opened = json.loads(fp8swap("runs", 1, "--json").out)
    for key in ("metrics", "frontier", "flops_emulated", "notes"):
        assert opened[key] == stored[key]
    assert "  chosen" in fp8swap("runs", 1, "--details").out.partition("The trade-off")[2]


SHARED_LINE = """\
import torch
from torch import nn


class Net(nn.Sequential):
    def __init__(self):
        super().__init__(*(nn.Linear(32, 32, bias=False) for _ in range(6)))
        for layer in self:
            nn.init.orthogonal_(layer.weight)
        self[3].weight.data[0, 0] = 30000
        self[4].weight.data[:, 0] = 0
"""

BY_LAYER = """\
import os
import torch
import fp8swap
from model import Net

torch.manual_seed(0)
net, x = fp8swap.bind(Net()), torch.randn(512, 32)
with torch.no_grad():
    exact = torch.linalg.multi_dot([x, *(layer.weight.T for layer in net)])


@torch.no_grad()
def evaluate():
    if os.environ.get("ONLY_A_NUMBER"):
        return {"loss": float((net(x) - exact).square().mean())}
    return {"y": net(x)}
"""


@pytest.fixture
def shared_line(tmp_path):
    return write_tree(tmp_path, {"model.py": SHARED_LINE, "check.py": BY_LAYER}) / "check.py"


def layer_recipes(result):
    layers = result["sites"][0]["layers"]
    return {layer["path"]: layer["recipe"] for layer in layers if layer["rounded"]}


def test_estimates_find_the_layer_and_tune_walks_the_ladder(shared_line):
    ranked = command("rank", shared_line, "--split", "--estimate", "--device", "cpu")
    assert ranked["estimated"] and ranked["sites"][0]["path"] == "3"

    ladder = ["--ladder", "nvfp4 e4m3", "--device", "cpu"]
    tuned = command("tune", shared_line, "--budget", "relative_error=0.22", *ladder)
    recipes = layer_recipes(tuned)
    assert set(recipes.values()) == {"nvfp4", "e4m3"} and len(recipes) == 6
    assert (recipes["3"], recipes["4"]) == ("nvfp4", "e4m3")
    assert tuned["verified"] and tuned["evaluations"] <= 11

    [chosen] = [point for point in tuned["frontier"] if point["chosen"]]
    assert chosen["measured"] == tuned["metrics"]["y.relative_error"]["delta"] <= 0.22
    assert chosen["predicted"] == pytest.approx(chosen["measured"], rel=0.2)
    assert any(point["measured"] is None for point in tuned["frontier"])


def test_tune_measures_each_layer_where_there_is_no_gradient(shared_line):
    arguments = ["--budget", "loss=0.02", "--maximise", "memory", "--safer", "none"]
    tuned = command("tune", shared_line, *arguments, "--device", "cpu", env={"ONLY_A_NUMBER": "1"})
    assert set(layer_recipes(tuned)) == set("01245")
    assert any("measured instead" in note for note in tuned["notes"])


def test_a_plan_that_misses_its_budget_on_held_out_samples_is_not_called_verified(project):
    holdout = "\n\ndef holdout():\n    return {'loss': 1e6 * evaluate()['loss']}\n"
    (project / "check.py").write_text((project / "check.py").read_text() + holdout)
    flags = "tune", project, "--eval", project / "check.py", "--budget", "loss=100"

    lines = fp8swap(*flags, "--budget", "loss=-100").out.splitlines()
    assert lines[0].startswith("Held out: loss ")
    assert lines[0].endswith(", over the budget.")
    assert not any("Verified" in line for line in lines)
    assert "over the budget" in fp8swap("runs").out


@pytest.mark.parametrize("flag", ["-o", "--save-plan", "--report"])
def test_a_bad_output_path_is_found_before_the_model_runs(flag, project):
    (project / "check.py").write_text("def evaluate():\n    raise SystemExit('it ran')\n")
    flags = "tune", project, "--eval", project / "check.py", "--budget", "loss=1"
    for path in (project / "missing/a.md", project / "model.py/a.md"):
        assert f"Cannot write {path}" in fp8swap(*flags, flag, path, status=1).err
