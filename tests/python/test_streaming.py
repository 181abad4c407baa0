"""A model that is read a block at a time gives what it gives when it is resident."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import transformers
from torch import nn

from calibrating import LINEAR, Linear
from engine import families
from fp8swap import bind
from fp8swap.worker.evaluation.current import evaluation
from fp8swap.worker.evaluation.request import Request
from fp8swap.worker.streaming.lockstep import Lockstep
from letters import letters
from support import PROGRAM, fp8swap, read_tree, run, slow_after

# Dense, tied, capped, experts in three layouts, hybrids, a vision-language model, and encoders.
FAMILIES = "gpt_oss falcon_h1 bert gemma2 qwen3 mixtral deepseek_v3 qwen3_next qwen3_vl_moe".split()
FAMILIES += ["modernbert:reranker"]
DATA = "--samples=6", "--batch=2", "--length=48", "--calibration-samples=4"


def barely(folder, share=1.05):
    """Too little memory for the model to be resident, and for most of its activations."""
    size = sum(path.stat().st_size for path in folder.glob("*.safetensors"))
    return f"--memory={share * size / 1024:.0f}K"


def is_streamed(result):
    return any("streamed a block at a time" in note for note in result["notes"])


@pytest.fixture
def both(tmp_path, monkeypatch):
    """Runs a command resident and then streamed, each in a folder of its own."""

    def run_both(command, folder, *flags, calibrates=False, **options):
        found = []
        for name, more in (("resident", []), ("streamed", [barely(folder, **options)])):
            if calibrates:
                monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / name / "cache"))
            (tmp_path / name).mkdir(exist_ok=True)
            done = fp8swap(
                command,
                "--hf",
                folder,
                "--json",
                "--device=cpu",
                *flags,
                *more,
                cwd=tmp_path / name,
            )
            found.append(json.loads(done.out))
        assert "notes" not in found[0] or list(map(is_streamed, found)) == [False, True]
        return found

    return run_both


def weights_of(folder):
    return {name: data for name, data in read_tree(folder).items() if name != "README.md"}


@pytest.mark.parametrize("family", slow_after(3, FAMILIES))
def test_the_same_delta_estimates_plan_and_bytes(family, both, tmp_path):
    folder = families.save(family, tmp_path / "model")
    whole = run("--hf", folder, *DATA, "--device=cpu")["metrics"]
    name = "logits.kl" if "logits.kl" in whole else next(x for x in whole if "relative_error" in x)
    budget = f"--budget={name}={whole[name]['patched'] * 0.6}"

    resident, streamed = both(
        "tune", folder, *DATA, budget, "--fit=nearest", "--save-plan=plan.json"
    )
    assert streamed["metrics"] == resident["metrics"] and streamed["verified"]
    assert 0 < streamed["flops_emulated"] == resident["flops_emulated"]
    predicted = [
        [point["predicted"] for point in each["frontier"]] for each in (resident, streamed)
    ]
    assert predicted[1] == pytest.approx(predicted[0], rel=1e-4) and len(predicted[0]) > 3

    both("export", folder, *DATA, "--plan=plan.json", "-o", "out")
    assert weights_of(tmp_path / "streamed" / "out") == weights_of(tmp_path / "resident" / "out")


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return save_llama(tmp_path_factory.mktemp("llama"), families.DENSE | {"num_hidden_layers": 6})


def save_llama(folder, settings, dtype=torch.float32):
    torch.manual_seed(0)
    config = transformers.LlamaConfig(**settings)
    transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).save_pretrained(
        folder, max_shard_size="100MB"
    )
    letters().save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    "flags",
    slow_after(
        1,
        [
            "--scheme=nvfp4 --fit=gptq",
            "--scheme=fp8-static --fit=weighted --smooth=0.5 --kv-cache",
            "--recipe=e4m3,round=stochastic --generate=3",
        ],
    ),
)
def test_calibration_noise_and_generation(flags, llama, both):
    resident, streamed = both("run", llama, *DATA, *flags.split(), calibrates=True, share=0.45)
    assert streamed["metrics"] == resident["metrics"]
    for ours, theirs in zip(streamed["sites"], resident["sites"], strict=True):
        assert (ours["calls"], ours["sqnr_db"]) == (
            theirs["calls"],
            pytest.approx(theirs["sqnr_db"]),
        )


def test_an_explanation_and_its_fixes(llama, both):
    resident, streamed = both(
        "explain", llama, *DATA, "--layer=model.layers.2.mlp.down_proj", share=0.45
    )
    assert streamed["text"] == resident["text"]
    for key, figure in (("tokens", "amax"), ("channels", "share"), ("fixes", "harm")):
        assert [x[figure] for x in streamed[key]] == pytest.approx(
            [x[figure] for x in resident[key]], rel=1e-4
        )


def test_an_encoder_and_a_decoder(both, tmp_path):
    config = transformers.T5Config(
        vocab_size=320,
        d_model=64,
        d_kv=16,
        d_ff=128,
        num_layers=3,
        num_heads=4,
        decoder_start_token_id=0,
    )
    transformers.T5ForConditionalGeneration(config).save_pretrained(tmp_path / "t5")
    letters().save_pretrained(tmp_path / "t5")

    resident, streamed = both(
        "rank", tmp_path / "t5", *DATA, "--generate=4", "--split", "--estimate", share=0.6
    )
    deltas = [
        {(x["id"], x["path"]): x["delta"] for x in each["sites"]} for each in (resident, streamed)
    ]
    assert streamed["estimated"] and deltas[1] == pytest.approx(deltas[0], rel=1e-3)


def test_several_plans_in_one_pass_give_what_each_gives_alone(llama, both):
    flags = "--samples=2", "--batch=1", "--length=16", "--split", "--by=kl", "--recipe=e4m3"
    resident, streamed = both("rank", llama, *flags, "--select=module:*.down_proj", share=0.7)
    assert streamed["sites"] == resident["sites"] and len(streamed["sites"]) == 6


def test_a_pass_loads_each_block_once_and_computes_a_plain_one_once(tmp_path):
    model = nn.Sequential(*(nn.Sequential(Linear(8, 8)) for _ in range(3)))
    loaded, ran, batches = [], [], torch.randn(2, 4, 8)
    weights = SimpleNamespace(most_bytes=0, load=lambda block, _: loaded.append(block), drop=id)
    lockstep = Lockstep(bind(model), torch.device("cpu"), tmp_path, weights)
    for number, block in enumerate(model):
        block.register_forward_hook(lambda *_, number=number: ran.append(number))

    @torch.no_grad()
    def evaluate(first):
        rule = {"glob": f"{first}.0", "recipe": "e2m1", "site": None, "ignore_case": False}
        evaluation.begin(Request({LINEAR: "none"}, [rule]))
        return torch.stack(list(lockstep.each_batch([partial(model, x) for x in batches])))

    with lockstep.attached():
        together = lockstep.each_plan([partial(evaluate, first) for first in (1, 2, 2)])
        assert loaded == list(model) and Counter(ran) == {0: 2, 1: 4, 2: 6}
        assert all(
            torch.equal(evaluate(first), x) for first, x in zip((1, 2, 2), together, strict=True)
        )
    evaluation.begin(Request())


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """It takes 1.75 GiB in float32."""
    wide = {"hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 28}
    return save_llama(tmp_path_factory.mktemp("large"), families.COMMON | wide, torch.bfloat16)


# A child's peak starts from its parent's size, so the parent must be small.
PEAK = """\
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def test_a_model_of_four_times_the_memory(real_python, large, tmp_path):
    tiny = save_llama(tmp_path / "tiny", families.COMMON)

    def peak(model, *flags):
        words = [
            PROGRAM,
            "run",
            "--hf",
            model,
            "--samples=2",
            "--length=16",
            "--device=cpu",
            *flags,
        ]
        printed = subprocess.check_output([sys.executable, "-S", "-c", PEAK, *words])
        assert b"logits.kl" in printed
        return int(printed.split()[-1]) / 1024

    assert peak(large, "--memory=400M") - peak(tiny) < 400


def test_a_killed_export_goes_on_and_writes_the_same(real_python, large, tmp_path):
    flags = (
        "export",
        "--hf",
        large,
        "--no-measure",
        "--length=8",
        "--device=cpu",
        "--memory=400M",
        "-o",
    )
    log = tmp_path / "log"
    process = subprocess.Popen([PROGRAM, *flags, tmp_path / "out"], stderr=log.open("w"))
    while not any(json.loads(x.read_text())["names"] for x in tmp_path.glob(".*/journal.json")):
        assert process.poll() is None, log.read_text()
        time.sleep(0.01)

    children = Path(f"/proc/{process.pid}/task").glob("*/children")
    workers = [int(pid) for file in children for pid in file.read_text().split()]
    for pid in (process.pid, *workers):
        os.kill(pid, signal.SIGKILL)
    assert process.wait() != 0 and not (tmp_path / "out").exists()

    assert "went on after shard 1" in fp8swap(*flags, tmp_path / "out").out
    fp8swap(*flags, tmp_path / "whole")
    assert weights_of(tmp_path / "out") == weights_of(tmp_path / "whole") and not list(
        tmp_path.glob(".*")
    )


def test_an_export_without_a_measurement(llama, tmp_path):
    fp8swap("export", "--hf", llama, *DATA, "-o", tmp_path / "measured")
    done = fp8swap(
        "export", "--hf", llama, barely(llama, 0.45), "--no-measure", "-o", tmp_path / "quick"
    )
    card = (tmp_path / "quick" / "README.md").read_text()

    assert weights_of(tmp_path / "quick") == weights_of(tmp_path / "measured")
    assert (
        "not measured" in done.out
        and "not measured" in card
        and "perplexity" not in done.out + card
    )


@pytest.mark.parametrize(
    ("memory", "status", "message"),
    [
        ("1M", 1, "one block and the weights outside the blocks take"),
        ("20", 2, "a size such as 20G"),
    ],
)
def test_too_little_memory_is_refused_with_the_reason(memory, status, message, llama):
    refusal = fp8swap("run", "--hf", llama, "--device=cpu", f"--memory={memory}", status=status)
    assert message in " ".join(refusal.err.split())


def test_on_a_gpu_it_gives_the_same_within_its_memory(gpu, tmp_path):
    wide = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 10}
    folder = save_llama(tmp_path / "model", families.COMMON | wide, torch.bfloat16)  # 1.25 GiB
    flags = "--hf", folder, "--samples=48", "--length=512", "--json"
    resident, streamed = (run(*flags[:-1], *more) for more in ([], ["--memory=900M"]))
    assert is_streamed(streamed) and streamed["metrics"] == resident["metrics"]

    ranks = (
        fp8swap("rank", *flags, "--split", "--estimate", *more) for more in ([], ["--memory=1300M"])
    )
    resident, streamed = (
        {x["path"]: x["delta"] for x in json.loads(each.out)["sites"]} for each in ranks
    )
    assert streamed == pytest.approx(resident, rel=0.05)
