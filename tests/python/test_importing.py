"""`--hf` of a quantised checkpoint, which compressed-tensors writes and transformers reads."""

import copy
import json
import math

import pytest
import torch
import transformers
from compressed_tensors import ModelCompressor
from compressed_tensors.quantization import QuantizationConfig, apply_quantization_config
from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam
from safetensors.torch import load_file, save_file

from fp8swap._emu.recipe import parse
from fp8swap.worker.checkpoints.reading import Checkpoint
from fp8swap.worker.checkpoints.source import Source
from fp8swap.worker.faults import Refusal
from letters import letters
from support import fp8swap

SIZES = {"hidden_size": 128, "intermediate_size": 256, "num_attention_heads": 2}
UP, DOWN = "model.layers.0.mlp.up_proj", "model.layers.0.mlp.down_proj"


def save(model, folder):
    model.save_pretrained(folder)
    letters().save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def original():
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=257, num_hidden_layers=1, initializer_range=0.1, **SIZES
    )
    return transformers.LlamaForCausalLM(config).eval()


def read(folder, model):
    return Checkpoint(Source(str(folder)), model)


def observe(module):
    """What llm-compressor does for a layer, with 6 as the greatest input."""
    scheme, weight = module.quantization_scheme, module.weight.data
    size = scheme.weights.group_size or weight.size(1)
    blocks = (
        weight.view(1, 1, -1)
        if scheme.weights.strategy == "tensor"
        else weight.unflatten(1, (-1, size))
    )
    if scheme.weights.strategy == "block":
        blocks = weight.unflatten(0, (-1, 128)).unflatten(2, (-1, 128)).transpose(1, 2).flatten(2)

    outer = None
    if hasattr(module, "weight_global_scale"):
        outer = module.weight_global_scale.data = generate_gparam(weight.min(), weight.max())
        module.input_global_scale.data.fill_(448 * 6 / 6)
    scale, _ = calculate_qparams(blocks.amin(-1), blocks.amax(-1), scheme.weights, outer)
    module.weight_scale.data = scale.view_as(module.weight_scale).to(module.weight_scale.dtype)
    if hasattr(module, "input_scale"):
        module.input_scale.data.fill_(6 / 448)


def compress(original, folder, groups, ignore=("lm_head",)):
    model = copy.deepcopy(original)
    apply_quantization_config(model, QuantizationConfig(config_groups=groups, ignore=list(ignore)))
    for module in model.modules():
        if hasattr(module, "quantization_scheme"):
            observe(module)

    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    save(model, folder)
    compressor.update_config(folder)
    return folder


def loaded(folder):
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    model.hf_quantizer.compressor.decompress_model(model)
    return model


def change(folder, edit):
    tensors = {name: x.clone() for name, x in load_file(folder / "model.safetensors").items()}
    edit(tensors)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


@pytest.mark.parametrize(
    ("preset", "weights", "inputs"),
    [
        ("FP8", "e4m3 tensor", "e4m3 tensor static"),
        ("FP8_DYNAMIC", "e4m3 row", "e4m3 row dynamic"),
        ("FP8_BLOCK", "e4m3 128x128", "e4m3 1x128 dynamic"),
        ("MXFP8", "e4m3 1x32", "e4m3 1x32 dynamic"),
        ("MXFP4", "e2m1 1x32", "e2m1 1x32 dynamic"),
        ("NVFP4", "e2m1 1x16", "e2m1 1x16 static"),
        ("W8A8", "int8 row", "int8 row dynamic"),
        ("W4A16", "int4 1x128", "none"),
    ],
)
def test_weights_are_those_that_transformers_loads(preset, weights, inputs, original, tmp_path):
    checkpoint = read(compress(original, tmp_path, {preset: ["Linear"]}), original)
    recipe, values = parse(checkpoint.recipes()[DOWN]), checkpoint.values(DOWN)
    (got,), want = values.fitted, loaded(tmp_path).get_submodule(DOWN).weight

    assert torch.allclose(got.codes, want.float(), rtol=2**-7 if "FP4" in preset else 0, atol=0)
    assert len(checkpoint.recipes()) == 7
    for role, wanted in ((1, weights), (0, inputs)):
        found = " ".join(recipe.get(name, role) for name in ("format", "block", "amax"))
        assert found.startswith(wanted)
    if "static" in inputs:
        assert float(values.amaxes["a"]) == pytest.approx(6)


def test_fine_grained_experts_are_stacked_as_the_model_holds_them(tmp_path):
    sizes = {**SIZES, "intermediate_size": 192, "num_key_value_heads": 2}  # a ragged block
    config = transformers.MixtralConfig(
        vocab_size=257, num_hidden_layers=1, num_local_experts=2, **sizes
    )
    model = transformers.MixtralForCausalLM(config)
    model.save_pretrained(tmp_path / "plain")
    model.config.quantization_config = {"quant_method": "fp8", "weight_block_size": [128, 128]}
    model.save_pretrained(tmp_path / "fp8")

    def quantise(tensors, keeps_codes):
        for name in [name for name in tensors if ".experts." in name]:
            scales = 2.0 ** -torch.arange(9.0, 11).view([-(-n // 128) for n in tensors[name].shape])
            full = scales.kron(torch.ones(128, 128))[: len(tensors[name]), : tensors[name].size(1)]
            codes = (tensors[name] / full).to(torch.float8_e4m3fn)
            stored = {name: codes, f"{name}_scale_inv": scales}
            tensors |= stored if keeps_codes else {name: codes.float() * full}

    change(tmp_path / "fp8", lambda tensors: quantise(tensors, True))
    change(tmp_path / "plain", lambda tensors: quantise(tensors, False))
    want = (
        transformers.MixtralForCausalLM.from_pretrained(tmp_path / "plain")
        .model.layers[0]
        .mlp.experts
    )
    checkpoint = read(tmp_path / "fp8", model)
    got = [each.codes for each in checkpoint.values("model.layers.0.mlp.experts").fitted]

    assert checkpoint.recipes() == {
        "model.layers.0.mlp.experts": parse("a=e4m3,b=e4m3,block=1x128,b.block=128x128").canonical
    }
    assert len(got) == 4
    assert all(any(x.equal(y) for x in got) for y in [*want.gate_up_proj, *want.down_proj])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda t: t["model.layers.0.input_layernorm.weight"].mul_(2), "If it was smoothed"),
        (lambda t: t.pop(f"{UP}.input_scale"), f"has no {UP}.input_scale"),
        (lambda t: t.update({f"{UP}.weight_scale": torch.ones(3)}), "has 3 scales"),
        (lambda t: t.update({"model.other.weight_scale": torch.ones(1)}), "is no linear layer"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(edit, message, original, tmp_path):
    change(compress(original, tmp_path, {"FP8": ["Linear"]}), edit)
    with pytest.raises(Refusal, match=message):
        read(tmp_path, original).values(UP)


def test_the_delta_and_the_worst_layer_are_the_checkpoints(original, tmp_path):
    groups = {"FP8": ["re:.*mlp.*proj$"], "FP8_DYNAMIC": ["re:.*[qkv]_proj$"]}
    folder = compress(original, tmp_path / "fp8", groups)
    change(folder, lambda tensors: tensors[f"{UP}.weight_scale"].mul_(3))
    (folder / "README.md").write_text(
        f"---\nbase_model: {save(original, tmp_path / 'plain')}\n---\n"
    )
    (tmp_path / "a.txt").write_text(text := "The quick brown fox jumps over the lazy dog, twice.")

    result = json.loads(
        fp8swap("run", "--hf", folder, "--data", tmp_path / "a.txt", "--json").stdout
    )
    ids = letters()(text, return_tensors="pt").input_ids
    want = [math.exp(model(ids, labels=ids).loss.item()) for model in (original, loaded(folder))]
    got = result["metrics"]["perplexity"]

    assert [got["baseline"], got["patched"]] == pytest.approx(want, rel=1e-4)
    assert abs(want[1] / want[0] - 1) > 0.02
    assert any(f"original's: {UP} -6." in note for note in result["notes"])
