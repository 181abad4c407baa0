"""What the commands say about a result, a rule or a precise product."""

import csv
import json
import re
import shlex
import subprocess

import pytest

from support import commit_all, fp8swap, git, scan, write_tree

MODEL = """\
import torch
from torch import nn

net = nn.Sequential()
net.add_module("a b,c", nn.Linear(16, 16, bias=False))
net.add_module("proj", nn.Linear(16, 16, bias=False))
"""

CHECK = """\
import torch, fp8swap
from model import net

fp8swap.bind(net)
x, w = torch.randn(3, 16), torch.randn(16, 32)


def evaluate():
    y = net(x).detach() @ w
    return {"a\\nb": fp8swap.Samples(y.square().mean(1))}
"""


def test_a_short_result_ends_with_commands_that_work(project, tmp_path):
    said = fp8swap("run", "--eval", project / "check.py", "--device", "cpu").out
    commands = re.findall(r": fp8swap (.*)", said)
    assert len(said.splitlines()) <= 12
    assert [command.split()[0] for command in commands] == ["runs", "tune", "patch"]

    printed = [fp8swap(*shlex.split(command), cwd=tmp_path).out for command in commands]
    assert "model.py:Net.forward" in printed[0] and "Tuning took" in printed[1]
    assert "fp8swap" in (tmp_path / "fp8.diff").read_text()


def test_help_starts_with_examples_and_the_options_of_a_first_run():
    start = fp8swap("--help").out.splitlines()[:24]
    assert any(line.startswith("  fp8swap run --hf MODEL") for line in start)
    assert {"--demo", "--eval", "--budget"} <= {line.split()[0] for line in start if line}


def test_a_run_with_rules_is_shown_reported_and_committed(tmp_path):
    folder = commit_all(write_tree(tmp_path / "d\x1b[31m\n", {"model.py": MODEL}))
    check = write_tree(folder, {"check.py": CHECK}) / "check.py"
    rules = "--rule", "*=e5m2,round=away", "--skip", "A b,c", "--rule", "prjo=none"
    brief = fp8swap(
        "run", folder / "model.py", "--eval", check, *rules, "--report", tmp_path / "r.md"
    ).out
    number = re.search(r"This is run (\d+)", brief)[1]
    said = fp8swap("runs", number, "--details").out

    # The short form keeps every warning.
    for warning in ("too few samples", "untrained", "50% unreached", "prjo", "not yet repeated"):
        assert warning in brief
    assert "SQNR dB" in said and "SQNR dB" not in brief and "A b,c = none" not in brief

    assert re.search(r"^a\^Jb .* 95% in \[.*\]: too few samples$", said, re.M)
    assert "25% of matrix FLOPs emulated" in said
    assert "25% switched off, 50% unreached" in said
    assert "  * = e5m2,round=away\n  A b,c = none\n  prjo = none\n" in said
    assert "(e4m3)" not in said
    assert re.search(r"prjo.* no .*proj", said)

    report = (tmp_path / "r.md").read_text()
    command = re.search(r"^    fp8swap (.*)", report, re.M)[1]
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {command}"], text=True)
    assert "\x1b" not in report
    assert words.split("\0")[-2] == str(check)

    fp8swap("runs", number, "--report", tmp_path / "r.csv")
    rows = list(csv.reader((tmp_path / "r.csv").open()))
    assert [row[1] for row in rows if row[0] == "rule"] == ["*", "A b,c", "prjo"]
    assert sum(float(row[2]) for row in rows if row[1].startswith("share of")) == 1

    fp8swap("patch", folder / "model.py", "--plan", f"run:{number}", "--branch", "fp8")
    message = git(folder, "log", "-1", "--format=%B", "fp8")
    assert "Recipe: e4m3\n" in message
    assert said.splitlines()[1] in message

    fp8swap("patch", folder / "model.py", "--branch", "other")
    assert "not been measured" in git(folder, "log", "-1", "--format=%B", "other")


def test_a_precise_site_is_marked_and_left_out_unless_it_is_named(tmp_path):
    text = "import torch\nangles = torch.matmul(inv_freq, position_ids)\n"
    write_tree(tmp_path, {"m.py": text})
    [site] = scan(tmp_path)
    assert site["precise"] == "positions"
    assert f"[precise: {site['reason']}]" in fp8swap("scan", tmp_path).out

    default, named = fp8swap("patch", tmp_path), fp8swap("patch", tmp_path, "--select", "all")
    assert (default.out, "Left out 1 site" in default.err) == ("", True)
    assert "fp8swap.swap" in named.out
    assert f"m.py:2: {site['reason']}" in named.err


def test_strict_fails_on_a_lost_site_before_anything_is_saved(project, tmp_path):
    plan, patch = tmp_path / "plan.json", tmp_path / "out.diff"
    fp8swap("patch", project, "--save-plan", plan)
    fp8swap("patch", project, "--plan", plan, "--strict")

    stored = json.loads(plan.read_text())
    stored["sites"].append({"id": "gone.py:f:matmul:0", "text": "u @ v"})
    plan.write_text(json.dumps(stored))
    assert "gone.py" in fp8swap("patch", project, "--plan", plan).err
    assert (
        "--strict"
        in fp8swap("patch", project, "--plan", plan, "--strict", "-o", patch, status=1).err
    )
    assert not patch.exists()


@pytest.mark.parametrize("text", ["# evaluate", "import evaluate", "def evaluate(model): pass"])
def test_a_file_that_is_no_evaluator_is_never_run(text, tmp_path):
    write_tree(tmp_path, {"train.py": f"open({str(tmp_path / 'ran')!r}, 'w')\n{text}\n"})
    assert "not run" in fp8swap("run", "--eval", tmp_path / "train.py", status=1).err
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("rule", ["proj", "proj=e9m9x", "proj="])
def test_a_bad_rule_is_wrong_usage(rule, project):
    assert fp8swap("patch", project, "--rule", rule, status=2).out == ""


def test_a_recipe_explains_its_rare_settings_and_its_gap_to_real_kernels():
    said = fp8swap("recipe", "e4m3,amax=delayed,history=16,fit=gptq,smooth=0.5").out
    assert re.findall(r"^    (delayed|gptq|\w+=\S+) +\w", said, re.M)[:5] == [
        "delayed",
        "history=16",
        "delayed",
        "gptq",
        "history=16",
    ]
    assert "smooth=0.5   SmoothQuant" in said
    assert "dynamic" not in fp8swap("recipe", "e4m3").out

    note = json.loads(fp8swap("recipe", "mxfp8", "--json").out)["note"]
    assert note
    assert note in fp8swap("recipe", "mxfp8").out
