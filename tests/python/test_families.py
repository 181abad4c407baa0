"""The default selection on tiny models of current families, all in one worker."""

import collections
import functools
from pathlib import Path

import pytest
import torch
import transformers

from drivers.families import FAMILIES, TOKENS, build, predict
from support import ROOT, run

LENGTH = TOKENS.numel()

# Parameters with several dimensions that are looked up or added, and never multiplied.
NOT_FACTORS = ("embed_tokens", "embeddings", "embed_in", "wte", "wpe", "A_log", "_bias")

# Its routers are rounded to 4 bits beside the small sites, to show that the check can fail.
CONTROL = "mixtral"


def weight_flops(name, weight, config):
    if "conv1d" in name:  # which is padded on both sides, and then cut
        return 2 * (LENGTH + weight.size(-1) - 1) * weight.numel()
    if ".experts." in name and config.model_type != "llama4_text":  # which runs every expert
        return 2 * LENGTH * config.num_experts_per_tok * weight[0].numel()
    return 2 * LENGTH * weight.numel()


def attention_flops(module, config):
    usual = config.hidden_size // config.num_attention_heads
    key = getattr(module, "qk_head_dim", getattr(module, "head_dim", usual))
    return 2 * LENGTH**2 * config.num_attention_heads * (key + getattr(module, "v_head_dim", key))


def count_flops(model):
    """From the shapes alone: those that the default should round, and those that it should not."""
    rounded = precise = 0
    for name, weight in model.named_parameters(remove_duplicate=False):
        if name.endswith((".gate.weight", ".router.weight")):
            precise += weight_flops(name, weight, model.config)
        elif name.endswith("A_log"):  # the scan multiplies a state of this size at each step
            rounded += 2 * LENGTH * weight.numel()
        elif weight.dim() > 1 and not any(part in name for part in NOT_FACTORS):
            rounded += weight_flops(name, weight, model.config)

    for module in model.modules():
        if type(module).__name__.endswith("Attention"):
            rounded += attention_flops(module, model.config)
    return rounded, precise


def rounded_flops(site):
    flops = collections.Counter()
    for layer in site["layers"]:
        flops[layer["path"].partition(".")[0]] += layer["flops"] * layer["rounded"]
    return flops


@pytest.fixture(scope="module")
def models():
    return {family: build(family) for family in FAMILIES}


@pytest.fixture(scope="module")
def counted(models):
    return {family: count_flops(model) for family, model in models.items()}


@pytest.fixture(scope="module")
def run_families(models, tmp_path_factory):
    predictions = tmp_path_factory.mktemp("families") / "predictions.pt"
    torch.save({family: predict(model) for family, model in models.items()}, predictions)

    evaluator = ROOT / "tests" / "drivers" / "all_families.py"
    arguments = Path(transformers.__file__).parent, "--eval", evaluator, "--device", "cpu"
    return functools.partial(run, *arguments, env={"PREDICTIONS": str(predictions)})


@pytest.fixture(scope="module")
def default(run_families):
    return run_families()


def test_the_flops_are_those_that_the_shapes_give(default, counted):
    emulated = sum(map(rounded_flops, default["sites"]), collections.Counter())
    rounded, precise = map(sum, zip(*counted.values(), strict=True))

    assert len(FAMILIES) >= 25
    assert emulated == {family: flops[0] for family, flops in counted.items()}
    assert default["flops_emulated"] == pytest.approx(rounded / (rounded + precise), rel=1e-12)
    assert default["flops_off"] == pytest.approx(precise / (rounded + precise), rel=1e-9)
    assert (default["unreached"], default["notes"]) == ({}, [])


@torch.no_grad()
def test_the_predicted_memory_is_that_of_the_parameters_and_the_real_caches(default, models):
    cached = 0
    for model in models.values():
        cache = getattr(model(TOKENS, use_cache=True), "past_key_values", None)
        for layer in cache.layers if cache else ():
            tensors = (getattr(layer, name, None) for name in ("keys", "values"))
            cached += sum(x.numel() for x in tensors if x is not None)
    parameters = sum(x.numel() for model in models.values() for x in model.parameters())

    assert default["gain"]["kv_cache_per_token"]["bf16_bytes"] == 2 * cached / LENGTH
    assert default["gain"]["weights"]["bf16_bytes"] == 2 * parameters


def test_no_small_site_causes_much_of_the_divergence(run_families, default, counted):
    small = [
        f"id:{site['id']}"
        for site in default["sites"]
        if any(0 < n < sum(counted[family]) / 1000 for family, n in rounded_flops(site).items())
    ]
    control = f"path:models/{CONTROL}/* precise:yes"
    alone = run_families(
        *[f"--select={words}" for words in (*small, control)], f"--rule={CONTROL}.*.gate=e2m1"
    )
    shares = {
        family: alone["metrics"][family]["delta"] / default["metrics"][family]["delta"]
        for family in FAMILIES
    }

    assert small
    assert [family for family, share in shares.items() if not share < 1 / 5] == [CONTROL]
