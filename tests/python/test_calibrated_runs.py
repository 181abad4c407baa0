"""Calibration as a user meets it: by itself, once, and then in plans and patches."""

import json
import runpy
import sys

import pytest
import torch
from safetensors.torch import load_file

import fp8swap
from support import commit_all, git, run, write_tree
from support import fp8swap as program

RECIPE = "nvfp4,amax=static,smooth=0.5,smooth_at=all,fit=gptq"

MODEL = """\
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(16, 16), nn.Linear(16, 16)

    def forward(self, x):
        y = self.second(self.first(x).relu())
        return (y @ y.mT * 100) @ y
"""

EVALUATOR = """\
from pathlib import Path

import torch
from model import Net

torch.manual_seed(0)
net, x, other = Net(), torch.randn(16, 16), torch.randn(40, 16)
here = Path(__file__).parent


def evaluate():
    return {"loss": net(x).square().mean().item()}


def calibrate():
    with open(here / "passes", "a") as log:
        log.write("x")
    net(other * float((here / "size").read_text()))
"""

SCRIPT = """\
import os

import torch
from model import Net

torch.manual_seed(0)
net, x, other = Net(), torch.randn(16, 16), torch.randn(40, 16)
is_other = "FP8SWAP_CALIBRATING" in os.environ
print("loss:", net(other if is_other else x).square().mean().item())
"""


@pytest.fixture
def folder(tmp_path):
    files = {"model.py": MODEL, "check.py": EVALUATOR, "script.py": SCRIPT, "size": "1"}
    return write_tree(tmp_path, files)


def loss(result):
    return result["metrics"]["loss"]["patched"]


def loss_of(folder, prepare):
    build = runpy.run_path(str(folder / "model.py"))["Net"]
    torch.manual_seed(0)
    net, x = build(), torch.randn(16, 16)
    return prepare(net)(x).square().mean().item()


def test_values_are_made_once_and_serve_the_plan_the_patch_and_a_command(folder):
    target = folder / "model.py", "--device", "cpu", "--recipe", RECIPE
    flags = *target, "--eval", folder / "check.py"
    whole = run(*flags, "--verify")
    assert whole["verified"] and not whole["calibration"]["reused"]
    assert loss(run(*target, "--", sys.executable, folder / "script.py")) == loss(whole)

    (folder / "size").write_text("3.0")
    flags = *flags, "--select", "kind:linear"
    saving = program("run", *flags, "--json", "--save-plan", folder / "plan.json")
    changed = json.loads(saving.out)
    assert "calibrated again" in saving.err
    assert loss_of(folder, lambda net: fp8swap.apply(net, folder / "plan.json")) == loss(changed)

    planned = folder / "model.py", "--eval", folder / "check.py", "--plan", folder / "plan.json"
    assert "calibrated again" not in program("run", *planned, "--json").err

    passes = (folder / "passes").read_text()
    program("patch", *flags, "--write")
    assert (folder / "passes").read_text() == passes + "x"  # which only checks the data
    assert loss_of(folder, lambda net: net) == loss(changed)

    (folder / "fp8swap.calibration.safetensors").unlink()
    with pytest.raises(FileNotFoundError, match="safetensors is missing"):
        loss_of(folder, fp8swap.bind)


def test_an_evaluator_with_no_calibration_data_is_refused(folder):
    (folder / "check.py").write_text(EVALUATOR.partition("def calibrate")[0])
    flags = folder / "model.py", "--recipe", "e4m3,amax=static", "--eval", folder / "check.py"
    assert "def calibrate():" in program("run", *flags, status=1).err


@pytest.mark.slow
def test_a_command_is_not_calibrated_on_the_data_that_it_measures(folder):
    script = SCRIPT.replace("FP8SWAP_CALIBRATING", "OTHER")
    script += 'assert not is_other or os.environ["FP8SWAP_CALIBRATION_SAMPLES"] == "8"'
    (folder / "script.py").write_text(script)
    flags, command = ("--recipe", "e4m3,a.amax=static"), ("--", sys.executable, "script.py")
    assert "--calibration-command" in program("run", *flags, *command, status=1, cwd=folder).err

    line = "--calibration-command", "OTHER=1 python script.py", "--calibration-samples=8"
    assert run(*flags, *line, *command, cwd=folder)["calibration"]["data"] == line[1]


def test_a_branch_holds_its_values_and_the_trees_stay(folder):
    flags = "patch", folder / "model.py", "--device", "cpu", "--eval", folder / "check.py"
    program(*flags, "--recipe", "e4m3,a.amax=static", "--write")
    values = commit_all(folder) / "fp8swap.calibration.safetensors"
    before = values.read_bytes()

    other = "--recipe", "e4m3,block=row,fit=gptq"
    assert "exists already" in program(*flags, *other, "--branch", "main", status=1).err
    program(*flags, *other, "--branch", "gptq")
    assert values.read_bytes() == before

    git(folder, "checkout", "--force", "gptq")
    assert values.read_bytes() != before
    assert loss_of(folder, fp8swap.bind) == loss(run(*flags[1:], *other))


def test_layers_of_any_name_that_take_one_tensor_share_a_scale(tmp_path):
    model = MODEL.replace(
        "self.second(self.first(x).relu())", "self.first(x) * self.second(x.view(-1, 16))"
    )
    write_tree(tmp_path, {"model.py": model, "check.py": EVALUATOR, "size": "1"})
    flags = tmp_path, "--eval", tmp_path / "check.py", "--scheme=fp8-static"

    run(*flags, "--save-plan", tmp_path / "plan.json")
    assert json.loads((tmp_path / "plan.json").read_text())["groups"] == [["first", "second"]]
    stored = load_file(tmp_path / "plan.calibration.safetensors")
    assert stored["first/amax.b"] == stored["second/amax.b"]
    assert "run as one layer" in " ".join(run(*flags, "--skip=first")["notes"])


@pytest.mark.parametrize("options", [[], ["--smooth=0.5"]])
def test_a_recipe_has_one_result_whatever_the_plans_scheme(options, tmp_path):
    model = MODEL.replace("self.second(self.first(x).relu())", "self.first(x) * self.second(x)")
    write_tree(tmp_path, {"model.py": model, "check.py": EVALUATOR, "size": "1"})
    flags = tmp_path, "--eval", tmp_path / "check.py", "--device=cpu"

    under = run(*flags, "--scheme=fp8-static", *options)
    plain = run(*flags, "--select=kind:linear", "--recipe", under["recipe"])
    assert under["scheme"] == "fp8-static" and "scheme" not in plain
    assert loss(plain) == loss(under) != under["metrics"]["loss"]["baseline"]
