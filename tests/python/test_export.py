"""`fp8swap export`, with transformers and compressed-tensors as the judges."""

import json
from pathlib import Path

import pytest
import torch
import transformers
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import fp8swap as runtime
from fp8swap.worker.checkpoints import shards
from fp8swap.worker.checkpoints.smoothing import fold_into_norm
from letters import letters
from servers import HubHandler, web_server
from support import fp8swap, read_tree, run, write_tree

CODE = Path(transformers.__file__).parent
SIZES = {"vocab_size": 257, "num_attention_heads": 2, "initializer_range": 0.08}
SMALL = {**SIZES, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1}

POWERS = "e4m3,scale=e8m0,scalemode=rceil"

# Each scheme's recipe, and that of its weights alone.
SCHEMES = {
    "fp8-dynamic": ("e4m3,block=row,scale=match,quotient=match",) * 2,
    "fp8-static": ("e4m3,a.amax=static,scale=match,quotient=match", "e4m3,quotient=divide"),
    "fp8-block": (f"{POWERS},block=1x128,b.block=128x128", f"{POWERS},block=128x128"),
    "mxfp8": ("mxfp8,scalemode=compressed",) * 2,
    "mxfp4": ("mxfp4,scalemode=midmax",) * 2,
    "nvfp4": ("nvfp4,a.amax=static,quotient=divide", "nvfp4,quotient=divide"),
    "int8": ("int8,block=row",) * 2,
    "w4a16": ("b=int4,block=1x128", "int4,block=1x128"),
}
FUSED = ("self_attn.q_proj self_attn.k_proj self_attn.v_proj", "mlp.gate_proj mlp.up_proj")

DAMAGE = """\
#!/bin/sh
sed -i 's/"rms_norm_eps": [^,]*/"rms_norm_eps": 0.001/' .[!.]*/config.json 2>/dev/null
exec "$FP8SWAP_PYTHON" "$@"
"""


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
    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True
    )
    model.hf_quantizer.compressor.decompress_model(model)
    assert not report["missing_keys"] and not report["mismatched_keys"]
    return model


def test_every_scheme_in_one_checkpoint_has_our_weights_and_our_perplexity(tmp_path):
    sizes = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": len(SCHEMES)}
    sizes["vocab_size"] = 9000  # so many that, as in a real model, KL is measured on a sample
    config = transformers.LlamaConfig(**(SIZES | sizes), tie_word_embeddings=True)
    original, out = save(config, tmp_path / "llama"), tmp_path / "new" / "out"
    rules = [f"--rule=model.layers.{i}.*_proj={r}" for i, (r, _) in enumerate(SCHEMES.values())]
    rules += ["--rule=model.layers.2.mlp=fp8-block", "--rule=model.layers.5.mlp=nvfp4"]

    options = "--scheme=fp8-dynamic", "--kv-scales=head", "--verify", "--json"
    result = json.loads(export(tmp_path / "llama", out, *rules, *options).out)

    ours, theirs = (r["metrics"]["perplexity"] for r in (result, result["checkpoint"]))
    assert theirs["patched"] == pytest.approx(ours["patched"], rel=0.02) and ours["delta"] != 0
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


@pytest.mark.parametrize("kind", ["llama", "gemma", "bloom"])
@torch.no_grad()
def test_smoothing_is_folded_into_any_norm(kind):
    config = transformers.AutoConfig.for_model(kind, **SMALL, num_key_value_heads=2, pad_token_id=0)
    model = transformers.AutoModel.from_config(config)
    norm = next(each for path, each in model.named_modules() if path.endswith("input_layernorm"))
    for parameter in norm.parameters():
        parameter += torch.randn(32) / 4

    x, divisor = torch.randn(1, 5, 32), torch.rand(32) + 1
    expected = norm(x) / divisor
    torch.nn.ModuleDict({"norm": norm}).load_state_dict(fold_into_norm("norm", norm, divisor))
    torch.testing.assert_close(norm(x), expected)


@pytest.mark.parametrize(
    ("kind", "norms"),
    [("mpt", ["norm_1", "norm_2"]), ("olmo2", []), ("cohere", ["input_layernorm"])],
)
def test_the_norms_that_feed_only_linear_layers_are_smoothed(kind, norms, tmp_path):
    save(transformers.AutoConfig.for_model(kind, **SMALL, pad_token_id=0), tmp_path / "m")
    export(tmp_path / "m", tmp_path / "out", "--scheme=int8", "--smooth=0.5")

    before, after = (load_file(tmp_path / each / "model.safetensors") for each in ("m", "out"))
    changed = [name for name, x in before.items() if x.dim() == 1 and not x.equal(after[name])]
    assert [name.split(".")[-2] for name in changed] == norms


def test_stored_values_that_smooth_every_layer_are_measured_but_not_exported(tmp_path):
    """Before smooth_at=, plans with no scheme stored such values."""
    save(transformers.LlamaConfig(**SMALL), tmp_path / "m")
    plan, values = tmp_path / "p.json", tmp_path / "p.calibration.safetensors"
    flags = "--hf", tmp_path / "m", "--samples=2", "--length=32", "--calibration-samples=2"
    recipe = "--recipe=rowwise,smooth=0.5,smooth_at=all", "--select=kind:linear", "--skip=lm_head"
    before = run(*flags, *recipe, "--save-plan", plan)
    plan.write_text(plan.read_text().replace(",smooth_at=all", ""))
    with safe_open(values, "pt") as file:
        about = file.metadata()["fp8swap"].replace(",smooth_at=all", "")
    save_file(
        {name: x.clone() for name, x in load_file(values).items()}, values, {"fp8swap": about}
    )

    assert run(*flags, "--plan", plan)["metrics"] == before["metrics"]
    refusal = fp8swap("export", *flags, "--plan", plan, "-o", tmp_path / "out", status=1)
    assert "no norm can hold" in " ".join(refusal.err.split())


def test_all_that_is_not_quantised_is_the_originals(tmp_path):
    model, out = tmp_path / "m", tmp_path / "out"
    save(transformers.LlamaConfig(**SMALL), model)
    tensors = load_file(model / "model.safetensors")
    tensors |= {"mtp.fc.weight": torch.randn(4, 4), "model.norm.weight": 1 + torch.randn(32) / 99}
    save_file(tensors, model / "model.safetensors", {"format": "pt"})
    config = json.loads((model / "config.json").read_text()) | {"rope_theta": 5e5, "mine": [1]}
    del config["rope_parameters"]
    kept = {"1_Pooling/config.json": "{}", "tokenization_mine.py": "", "LICENSE": "Terms"}
    write_tree(
        model, kept | {"config.json": json.dumps(config), "onnx/model.onnx": "", "a.gguf": ""}
    )

    export(model, out)
    stored, files = load_file(out / "model.safetensors"), read_tree(out)
    for name, x in tensors.items():
        assert "_proj" in name or (stored[name].dtype == x.dtype and stored[name].equal(x))
    assert json.loads(files["config.json"]) == config | {"quantization_config": settings(out)}
    assert kept.keys() <= files.keys() and not {"onnx/model.onnx", "a.gguf"} & files.keys()


def test_a_model_on_the_hub_is_exported_whole_at_one_revision(tmp_path):
    old, new = (tmp_path / "hub" / (digit * 40) for digit in "12")
    for folder in (old, new):
        save(transformers.LlamaConfig(**SMALL), folder)
        write_tree(folder, {"LICENSE": folder.name, "README.md": "---\nlicense: mit\n---\n"})

    with web_server(tmp_path / "hub", handler=HubHandler) as server:
        env = {"HF_ENDPOINT": f"http://{server.host}", "HF_HOME": str(tmp_path / "cache")}
        flags = "--hf", "someone/tiny", "--samples=2", "--revision", old.name
        fp8swap("export", *flags, "-o", tmp_path / "out", env=env | {"HF_HUB_OFFLINE": "0"})

    files, name = read_tree(tmp_path / "out"), "model.embed_tokens.weight"
    before, after = (load_file(each / "model.safetensors") for each in (old, tmp_path / "out"))
    assert files["LICENSE"].decode() == old.name and after[name].equal(before[name])
    assert f"--revision={old.name}".encode() in files["README.md"]
    assert b'license: "mit"' in files["README.md"]


@pytest.mark.parametrize("place", ["adapter", "base"])
def test_an_adapter_is_merged(place, tmp_path):
    import peft

    model = save(transformers.LlamaConfig(**SMALL), tmp_path / "base")
    lora = peft.LoraConfig(target_modules=["o_proj", "lm_head"], init_lora_weights=False)
    adapted = peft.get_peft_model(model, lora)
    adapted.save_pretrained(tmp_path / place, save_embedding_layers=False)
    merged = adapted.merge_and_unload()

    fp8swap("export", "--hf", tmp_path / place, "--samples=2", "-o", tmp_path / "out")
    loaded, name = load(tmp_path / "out"), "model.layers.0.self_attn.o_proj.weight"
    torch.testing.assert_close(loaded.lm_head.weight, merged.lm_head.weight, rtol=2**-8, atol=0)
    torch.testing.assert_close(
        loaded.get_parameter(name), runtime.quantize(merged.get_parameter(name), "e4m3,block=row")
    )
    assert not (tmp_path / "out" / "adapter_config.json").exists()


def test_verifying_fails_if_any_metric_is_off(tmp_path):
    """This Python damages the checkpoint before it loads it."""
    save(transformers.LlamaConfig(**SMALL), tmp_path / "m")
    (write_tree(tmp_path, {"python": DAMAGE}) / "python").chmod(0o755)

    refusal = export(tmp_path / "m", "out", "--verify", "--python=./python", status=1, cwd=tmp_path)
    assert "but its logits." in refusal.err and "Do not serve it" in refusal.err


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


def test_shards_are_bounded_and_indexed(tmp_path):
    writer, tensors = shards.Shards(tmp_path, 100, ""), {f"t{i}": torch.randn(10) for i in range(5)}
    for name, x in tensors.items():
        writer.add({name: x}.copy)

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
