"""Stored trials and calibrated values are used only while the model computes the same."""

import json
import os
import sys

import pytest
import torch
from test_hub import TEMPLATE, save_lines, save_llama

from fp8swap.worker.digests import Digest
from fp8swap.worker.evaluators.hub import loading
from letters import letters
from support import fp8swap, write_tree

REUSED = "had been measured before"

# The first channel is scaled up and down again, so `size` changes the weights but not the function.
MODEL = """\
import os, time
import torch
from torch import nn

torch.manual_seed(0)
first = nn.Linear(32, 32, bias=False)
second = nn.Linear(32, 32, bias=False)
x = torch.randn(200, 32)
size = float(os.environ["SIZE"])
first.weight.data[0] *= size
second.weight.data[:, 0] /= size


def evaluate():
    is_calibrating = "FP8SWAP_CALIBRATING" in os.environ
    outputs = second(first(x[:99] * float(os.environ["RANGE"]) if is_calibrating else x))
    return {"accuracy": (outputs.argmax(-1) < 16).float().mean().item(), "time": time.time()}
"""
EVALUATOR = """\
import os
from model import evaluate as measure, first, second, x

def evaluate():
    return measure()

def calibrate():
    second(first(x.flip(0) * float(os.environ["RANGE"])))
"""


@pytest.mark.parametrize(
    "evaluator",
    [
        ["--eval", "check.py"],
        pytest.param(["--", sys.executable, "script.py"], marks=pytest.mark.slow),
    ],
    ids=["file", "command"],
)
def test_trials_are_reused_until_the_weights_or_the_calibration_data_change(evaluator, tmp_path):
    script = "import json, model; print(json.dumps(model.evaluate()))"
    write_tree(tmp_path, {"model.py": MODEL, "check.py": EVALUATOR, "script.py": script})

    def is_reused(size, scale):
        options = "--recipe", "e4m3,a.amax=static", "--select", "id:model.py::linear:0"
        variables = {"SIZE": str(size), "RANGE": str(scale)}
        done = fp8swap("rank", "model.py", *options, *evaluator, cwd=tmp_path, env=variables)
        return REUSED in done.out + done.err

    assert [is_reused(1, 0.5), is_reused(1, 0.5)] == [False, True]
    assert not is_reused(1024, 0.5)
    assert not is_reused(1, 0.01)


def test_a_models_configuration_and_template_are_part_of_what_calibration_saw(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("FP8SWAP_DEVICE", "cpu")
    save_llama(tmp_path)
    data = save_lines(
        tmp_path / "a.jsonl", ({"prompt": f"Q{i}", "response": "A"} for i in range(9))
    )

    def digests():
        options = {
            "model": str(tmp_path),
            "dtype": "auto",
            "batch": 0,
            "samples": 2,
            "trust": False,
        }
        evaluator = loading.load(options | {"data": str(data)})
        return evaluator.digest_settings(), evaluator.digest_calibration()

    before = digests()
    os.utime(data)
    assert digests() == before

    letters(chat_template="Be brief." + TEMPLATE).save_pretrained(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"rms_norm_eps": 0.5}))
    assert not set(digests()) & set(before)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64])
def test_a_digest_follows_each_value_and_its_place_on_any_device(dtype, device):
    def digest(x):
        found = Digest()
        found.add([x])
        return found.value()

    x = (torch.randn(3, 64, 48) * 100).to(dtype)
    nudged = x.clone()
    nudged[1, 2, 3] += 8
    changes = [x, nudged, x.flip(0), x.flip(1), x.flip(2), x * 2, x.mT]

    assert digest(x.to(device)) == digest(x.mT.contiguous().mT)
    assert len({digest(each.to(device)) for each in changes}) == len(changes)
