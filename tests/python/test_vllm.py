"""Exports, with vLLM's own loader and model code as the judge."""

import json
import re

import pytest
import torch
import transformers
from safetensors.torch import load_file

from engine import families
from engine.client import Engine
from fp8swap.worker.checkpoints.engine import TESTED
from support import fp8swap, slow_after

TEXTS = [
    "The quick brown fox jumps over the lazy dog, and then it does so again.",
    "Pack my box with five dozen liquor jugs.",
    "Sphinx of black quartz, judge my vow!",
    "How vexingly quick daft zebras jump over 1,234 fences.",
]
SCHEMES = "fp8-dynamic fp8-static fp8-block mxfp8 mxfp4 nvfp4 int8 w4a16".split()

# Scales, all outside the text model's blocks, routers, convolutions, and gpt-oss's experts.
STAYS_PLAIN = (
    r"_scale$| \D*$|vis(ual|ion)|(gate|router(\.layer)?)\.weight$|conv(1d)?\.w|gpt_oss .*experts"
)


@pytest.fixture(scope="module")
def engine():
    judge = Engine()
    yield judge
    judge.close()


def in_vllm(engine, folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    inputs = [tokenizer(text) for text in TEXTS]
    report = engine.run(folder, inputs)
    targets = torch.tensor([token for each in inputs for token in each["input_ids"][1:]])
    return report | {"outputs": torch.cat(report["outputs"]), "targets": targets}


def perplexity(report):
    return torch.nn.functional.nll_loss(report["outputs"], report["targets"]).exp().item()


def check_numbers(ours, control, found):
    before, after = control["outputs"], found["outputs"]
    if "perplexity" not in ours:
        error = next(each for name, each in ours.items() if name.endswith("relative_error"))
        assert (after - before).norm() / before.norm() == pytest.approx(error["patched"], rel=0.15)
        return

    kl = (before.exp() * (before - after)).sum(-1).mean()
    assert perplexity(control) == pytest.approx(ours["perplexity"]["baseline"], rel=3e-4)
    assert perplexity(found) == pytest.approx(ours["perplexity"]["patched"], rel=0.003)
    assert kl == pytest.approx(ours["logits.kl"]["patched"], rel=0.05)


@pytest.fixture
def judge(engine, tmp_path):
    """Exports a family, checks it in vLLM against the original, and returns what export says."""
    data = tmp_path / "texts.jsonl"
    data.write_text("".join(json.dumps({"text": text}) + "\n" for text in TEXTS))

    def run(family, *options):
        original, out = families.save(family, tmp_path / "original"), tmp_path / "out"
        flags = "--hf", original, "--data", data, "--calibration-samples=4", "--json"
        result = json.loads(fp8swap("export", *flags, "-o", out, *options).out)
        control, found = in_vllm(engine, original), in_vllm(engine, out)

        assert set(found["warnings"]) <= set(control["warnings"])
        assert found["held_codes"] == found["stored_codes"] > 0
        check_numbers(result["metrics"], control, found)
        return result["checkpoint"]["contents"]

    return run


def test_the_types_that_export_calls_tested_are():
    assert {name.partition(":")[0] for name in families.FAMILIES} == TESTED


FIRST = "qwen3 mixtral gpt_oss deepseek_v3 falcon_h1 gemma3 bert modernbert:reranker".split()


@pytest.mark.parametrize(
    "family", slow_after(len(FIRST), dict.fromkeys([*FIRST, *families.FAMILIES]))
)
def test_each_family_with_the_defaults(family, judge, tmp_path):
    assert "in fp8-dynamic" in judge(family)

    stored = load_file(tmp_path / "out" / "model.safetensors")
    plain = {name for name, x in stored.items() if x.dim() > 1 and x.dtype == torch.float32}
    assert not [name for name in plain if not re.search(STAYS_PLAIN, f"{family} {name}")]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_each_scheme(scheme, judge):
    assert judge("llama", "--scheme", scheme) == f"14 layers in {scheme}"


@pytest.mark.parametrize(
    ("family", "options", "contents"),
    slow_after(
        3,
        [
            ("mixtral", "--scheme=fp8-static --fit=gptq --smooth=0.5", "10 layers in fp8-static"),
            ("qwen2", "--scheme=fp8-dynamic --fit=weighted", "14 layers in fp8-dynamic"),
            ("mixtral", "--scheme=nvfp4 --fit=weighted", "10 layers in nvfp4"),
            ("qwen2_moe", "--scheme=int8 --smooth=0.5", "16 layers in int8"),
            ("bloom", "--scheme=int8 --smooth=0.5", "8 layers in int8"),
            ("gemma3", "--scheme=fp8-static --smooth=0.8", "14 layers in fp8-static"),
            ("qwen3_5_moe", "--scheme=nvfp4", "17 layers in nvfp4"),
            ("deepseek_v3", "--scheme=fp8-block", "17 layers in fp8-block"),
            ("qwen3_vl_moe", "--scheme=w4a16", "10 layers in w4a16"),
            ("qwen3", "--recipe=rowwise --select=kind:linear", "15 layers in fp8-dynamic"),
            ("qwen3_5", "--skip=*.in_proj_[ab]", "13 layers in fp8-dynamic"),
        ],
    ),
)
def test_schemes_and_recovery_in_other_families(family, options, contents, judge):
    assert judge(family, *options.split()) == contents


@pytest.mark.parametrize("scales", ["tensor", "head"])
def test_an_fp8_kv_cache(scales, judge):
    assert "FP8 KV cache" in judge("llama", f"--kv-scales={scales}")


@pytest.mark.parametrize(
    ("family", "first", "second"),
    slow_after(
        2,
        [
            ("llama", "*.0.self_attn.[qkv]_proj", "*.1.mlp.down_proj"),
            ("bert", "*.0.attention.self.*", "*.1.output.dense"),
            ("modernbert", "*.0.attn.Wo", "*.1.mlp.Wo"),
            ("gemma3", "*.0.mlp.*", "*.1.self_attn.o_proj"),
            ("gpt_oss", "*.0.self_attn.[qkv]_proj", "*.1.self_attn.o_proj"),
            ("glm4_moe", "*.1.mlp.experts", "*.shared_experts.down_proj"),
            ("qwen3:headless", "*.0.mlp.*", "*.1.self_attn.[qkv]_proj"),
        ],
    ),
)
def test_mixed_plans(family, first, second, judge):
    contents = judge(
        family, "--scheme=fp8-dynamic", f"--rule={first}=b=int4,block=1x128", f"--skip={second}"
    )
    assert "in w4a16" in contents and "in fp8-dynamic" in contents


def test_latent_attention_is_given_no_cache_scales_that_vllm_would_drop(tmp_path):
    original = families.save("deepseek_v3", tmp_path)
    assert "cache the latent" in fp8swap("run", "--hf", original, "--kv-cache", status=1).err


def test_a_tuned_plan(judge, tmp_path):
    original, plan = families.save("qwen3_moe", tmp_path / "original"), tmp_path / "plan.json"
    options = (
        "--ladder=mxfp4",
        "--ladder=mxfp8",
        "--budget=kl=0.02",
        "--fit=nearest",
        "--samples=8",
        "--length=64",
    )
    fp8swap("tune", "--hf", original, *options, "--save-plan", plan)

    contents = judge("qwen3_moe", "--plan", plan)
    assert "in mxfp4" in contents and "in mxfp8" in contents


@pytest.mark.parametrize(
    ("family", "options", "reason"),
    slow_after(
        2,
        [
            ("qwen3_5", "--scheme=fp8-block", "a multiple of 128 outputs in a fused layer"),
            ("qwen3_5", "--skip=*.in_proj_z", "the parts of in_proj_qkvz run as one layer"),
            ("llama4_text", "--scheme=fp8-block", "permutes Llama 4's q and k"),
            ("nemotron_h", "--scheme=fp8-block", "a part of this projection"),
            ("granitemoehybrid", "--scheme=nvfp4", "these experts' input scales"),
            ("falcon_h1", "--skip=*.0.mamba.out_proj", "cannot tell the blocks"),
            ("gpt_oss", "--recipe=rowwise", "only as the original stores them"),
            ("gemma2", "--recipe=rowwise", "output head quantised"),
            ("bert:reranker", "--recipe=rowwise", "only the layers of blocks"),
        ],
    ),
)
def test_what_vllm_cannot_run_is_refused_and_the_nearest_plan_runs(
    family, options, reason, judge, tmp_path
):
    original, out = families.save(family, tmp_path / "original"), tmp_path / "out"
    refusal = fp8swap(
        "export", "--hf", original, "--samples=2", "--length=32", options, "-o", out, status=1
    )

    assert reason in " ".join(refusal.err.split()) and not out.exists()
    assert judge(family, options, "--nearest") in " ".join(refusal.err.split())
