"""`fp8swap export`, with transformers and compressed-tensors as the judges."""

import json
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file
from test_hub import letters

import fp8swap as runtime
from fp8swap.worker.exporting import naming, shards
from fp8swap.worker.exporting.smoothing import fold_smoothing
from fp8swap.worker.faults import Refusal
from support import fp8swap, read_tree

CODE = Path(transformers.__file__).parent
SIZES = {"vocab_size": 257, "num_attention_heads": 2, "initializer_range": 0.08}
SMALL = {**SIZES, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1}

# Each scheme's recipe, and that of its weights alone.
SCHEMES = {
    "fp8-dynamic": ("e4m3,block=row,scale=match,quotient=match",) * 2,
    "fp8-static": ("e4m3,a.amax=static,scale=match,quotient=match", "e4m3,quotient=divide"),
    "fp8-block": ("e4m3,block=1x128,b.block=128x128", "e4m3,block=128x128"),
    "mxfp8": ("mxfp8,scalemode=compressed",) * 2,
    "mxfp4": ("mxfp4,scalemode=midmax",) * 2,
    "nvfp4": ("nvfp4,a.amax=static,quotient=divide", "nvfp4,quotient=divide"),
    "int8": ("int8,block=row",) * 2,
    "w4a16": ("b=int4,block=1x128", "int4,block=1x128"),
}
FUSED = ("self_attn.q_proj self_attn.k_proj self_attn.v_proj", "mlp.gate_proj mlp.up_proj")


def save(config, folder):
    """As checkpoints come: in bfloat16. It is returned in float32, as it is measured."""
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.save_pretrained(folder)
    letters().save_pretrained(folder)
    (folder / "private-data.json").write_text("{}")
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


def export(folder, out, *options, **more):
    kind = json.loads((folder / "config.json").read_text())["model_type"]
    code = [CODE / "models" / kind / f"modeling_{kind}.py"]
    code += [CODE / "integrations" / name for name in ("sdpa_attention.py", "moe.py")]
    sizes = "--samples=16", "--length=64", "--calibration-samples=8"
    return fp8swap("export", *code, "--hf", folder, "-o", out, *sizes, *options, **more)


def settings(folder):
    return json.loads((folder / "config.json").read_text())["quantization_config"]


def load(folder):
    config = transformers.AutoConfig.from_pretrained(folder)
    config.quantization_config["dequantize"] = True
    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        folder, config=config, dtype=torch.float32, output_loading_info=True
    )
    assert not report["missing_keys"] and not report["mismatched_keys"]
    return model


def test_every_scheme_in_one_checkpoint_has_our_weights_and_our_perplexity(tmp_path):
    sizes = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": len(SCHEMES)}
    sizes["vocab_size"] = 9000  # so many that, as in a real model, KL is measured on a sample
    config = transformers.LlamaConfig(**(SIZES | sizes), tie_word_embeddings=True)
    original, out = save(config, tmp_path / "llama"), tmp_path / "new" / "out"
    rules = [f"--rule=model.layers.{i}.*_proj={r}" for i, (r, _) in enumerate(SCHEMES.values())]

    options = "--scheme=fp8-dynamic", "--kv-scales=head", "--verify", "--json"
    result = json.loads(export(tmp_path / "llama", out, *rules, *options).out)

    ours, theirs = (r["metrics"]["perplexity"] for r in (result, result["checkpoint"]))
    assert theirs["patched"] == pytest.approx(ours["patched"], rel=0.005) and ours["delta"] != 0
    assert all(f"7 layers in {name}" in result["checkpoint"]["contents"] for name in SCHEMES)

    loaded = load(out)
    for number, (_, recipe) in enumerate(SCHEMES.values()):
        for names in (*FUSED, "self_attn.o_proj", "mlp.down_proj"):
            paths = [f"model.layers.{number}.{name}.weight" for name in names.split()]
            before, after = (
                torch.cat([m.get_parameter(p) for p in paths]) for m in (original, loaded)
            )
            assert torch.equal(after, runtime.quantize(before, recipe).to(after.dtype)), paths

    stored = load_file(out / "model.safetensors")
    assert stored["model.embed_tokens.weight"].dtype == torch.bfloat16
    assert "lm_head.weight" not in stored
    assert stored["model.layers.3.self_attn.k_scale"].shape == (2, 1, 1)
    assert settings(out)["ignore"] == ["lm_head"]

    card = (out / "README.md").read_text()
    assert f"| perplexity | {ours['baseline']:.6g} |" in card
    assert "--device cpu --hf ../../llama " in card and "on held-out samples" in card
    assert (
        len({path.stat().st_mode for path in (tmp_path / "llama", out.parent, out / "fp8swap")})
        == 1
    )
    assert len({path.stat().st_mode for path in out.rglob("*") if path.is_file()}) == 1
    assert (out / "tokenizer.json").exists() and not (out / "private-data.json").exists()
    assert [path.name for path in out.parent.iterdir()] == ["out"]
    assert "exists already" in export(tmp_path / "llama", out, "--scheme=int8", status=1).err


def test_fitted_experts_and_smoothing_give_the_model_of_the_plan(tmp_path):
    config = transformers.MixtralConfig(**SMALL, num_key_value_heads=1, num_local_experts=3)
    original, out = save(config, tmp_path / "mixtral"), tmp_path / "out"
    options = "--scheme=fp8-static", "--fit=gptq", "--smooth=0.5"

    export(tmp_path / "mixtral", out, *options, "--save-plan", tmp_path / "p.json")

    stored, prefix = load_file(out / "model.safetensors"), "model.layers.0.block_sparse_moe"
    assert stored[f"{prefix}.experts.2.w3.weight"].dtype == torch.float8_e4m3fn
    gate, up, down = (stored[f"{prefix}.experts.2.w{n}.input_scale"] for n in (1, 3, 2))
    assert gate == up != down
    assert settings(out)["format"] == "float-quantized"
    assert f"{prefix}.gate" in settings(out)["ignore"]

    loaded, tokens = load(out), torch.randint(257, (1, 32))
    before, after = (m.model.layers[0].mlp.experts.gate_up_proj for m in (original, loaded))
    nearest = torch.stack([runtime.quantize(matrix, "e4m3") for matrix in before])
    assert not torch.equal(after, nearest.bfloat16().float())
    assert (after - before).norm() < 0.1 * before.norm()

    def attention(model):
        seen = []
        with model.model.layers[0].self_attn.register_forward_hook(lambda *io: seen.append(io[2])):
            model(tokens)
        return seen[0][0]

    plan = json.loads((tmp_path / "p.json").read_text())
    plan["sites"] = [site for site in plan["sites"] if "moe.py" not in site["id"]]
    (tmp_path / "p.json").write_text(json.dumps(plan))
    plain = attention(original)
    router = loaded.model.layers[0].mlp.gate.weight
    router.data = router.data.float()  # transformers leaves a renamed tensor as it was stored
    planned = attention(runtime.apply(original, tmp_path / "p.json"))
    assert (attention(loaded) - planned).norm() < 0.1 * (plain - planned).norm()


@pytest.mark.parametrize("kind", ["llama", "gemma", "olmo2", "cohere"])
@torch.no_grad()
def test_smoothing_is_folded_only_into_a_norm_that_feeds_nothing_else(kind):
    config = transformers.AutoConfig.for_model(kind, **SMALL, num_key_value_heads=2)
    config.pad_token_id = 0
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    divisors = dict.fromkeys([f"model.layers.0.{n}" for n in FUSED[0].split()], torch.rand(32) + 1)
    if kind in ("olmo2", "cohere"):
        with pytest.raises(Refusal, match="without --smooth"):
            fold_smoothing(model, divisors)
        return

    expected = model(**model.dummy_inputs).logits
    model.load_state_dict(fold_smoothing(model, divisors), strict=False)
    for path, divisor in divisors.items():
        model.get_submodule(path).weight *= divisor
    torch.testing.assert_close(model(**model.dummy_inputs).logits, expected)


def test_experts_that_a_checkpoint_holds_as_one_tensor_are_refused():
    config = transformers.GptOssConfig(**SMALL, num_key_value_heads=1, num_local_experts=4)
    model, name = transformers.GptOssForCausalLM(config), "model.layers.0.mlp.experts.down_proj"

    with pytest.raises(Refusal, match=r"--skip 'model\.layers\.0\.mlp\.experts'"):
        naming.find_parts(model, {name: model.get_parameter(name).shape})


def test_the_folder_holds_nothing_of_the_users_data_or_paths(tmp_path):
    save(transformers.LlamaConfig(**SMALL), tmp_path / "llama")
    rows = "".join(f"Ticket {i} from a customer about a biopsy,x\n" for i in range(200))
    (tmp_path / "a.csv").write_text(f"text,diagnosis\n{rows}")

    options = "--data", tmp_path / "a.csv", "--scheme=fp8-static"
    export(tmp_path / "llama", tmp_path / "out", *options)
    published = b"".join(read_tree(tmp_path / "out").values())
    for private in ("biopsy", "diagnosis", tmp_path.name, str(CODE)):
        assert private.encode() not in published


def test_torchao_is_not_given_a_smoothed_plan(project):
    flags = "export", project, "--eval", project / "check.py", "--torchao", "--scheme=int8"
    assert "cannot hold smoothing" in fp8swap(*flags, "--smooth=0.5", status=1).err


def test_shards_are_bounded_and_indexed(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_BYTES", 100)
    writer, tensors = shards.Shards(tmp_path), {f"t{i}": torch.randn(10) for i in range(5)}
    for name, x in tensors.items():
        writer.add({name: x})

    assert writer.finish() == 3
    index = json.loads((tmp_path / "model.safetensors.index.json").read_text())
    assert index["weight_map"]["t4"] == "model-00003-of-00003.safetensors"
    for name, file in index["weight_map"].items():
        assert torch.equal(load_file(tmp_path / file)[name], tensors[name])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--demo --scheme int8 -o out", "needs --hf"),
        ("--hf model --scheme int8", "needs -o FOLDER"),
    ],
)
def test_what_is_missing_is_named(arguments, message):
    assert message in fp8swap("export", *arguments.split(), status=2).err
