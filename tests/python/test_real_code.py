"""transformers and timm: code that we did not write."""

import ast
import collections
import functools
import importlib.util
import re
import shutil
from pathlib import Path

import pytest

from support import CASES, ROOT, drive, fp8swap, run, scan, slow_after

PACKAGES = {
    name: Path(importlib.util.find_spec(name).origin).parent for name in ("transformers", "timm")
}
PRODUCTS = {"matmul", "mm", "bmm", "addmm", "addmm_", "baddbmm", "baddbmm_", "einsum"}
PRODUCTS |= {"addbmm", "addbmm_", "addmv", "addmv_", "mv", "tensordot", "grouped_mm", "_grouped_mm"}

MAY_MULTIPLY = re.compile(rf"\b({'|'.join(PRODUCTS)}|linear)\s*\(|\S *@|@ ".encode())


def sources(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.py")}


@functools.cache
def sites_of(name):
    return scan(PACKAGES[name])


def patched_packages(folder, style):
    for name, path in PACKAGES.items():
        shutil.copytree(path, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    fp8swap("patch", folder, "--write", "--select", "status:likely,unlikely", "--style", style)
    return folder


def outputs_under(folder, **env):
    path = f"{folder}:{CASES / 'stand_ins'}:{ROOT / 'gpu' / 'python'}"
    found = drive("architectures.py", env={"PYTHONPATH": path, **env})
    assert all(file.startswith(str(folder)) for file in found["files"])
    return found["outputs"]


@pytest.fixture(scope="module")
def originals():
    return drive("architectures.py", env={})["outputs"]


@pytest.fixture(scope="module")
def patched(tmp_path_factory):
    return patched_packages(tmp_path_factory.mktemp("patched"), "fp8swap")


def test_with_every_site_swapped_every_file_compiles(patched):
    changed = {path: text for path, text in sources(patched).items() if b"import fp8swap" in text}
    assert len(changed) > 1000
    for path, text in changed.items():
        compile(text, str(path), "exec")


def test_with_emulation_off_outputs_are_bit_identical(patched, originals):
    assert len(originals) >= 40
    assert outputs_under(patched, FP8SWAP="off") == originals


def test_with_emulation_on_outputs_are_finite_and_differ(patched, originals):
    outputs = outputs_under(patched)
    assert "NOT FINITE" not in str(outputs)
    assert [name for name in originals if outputs[name] == originals[name]] == []


def test_patching_again_changes_nothing_and_reverting_gives_the_bytes_back(patched, tmp_path):
    copy = shutil.copytree(patched, tmp_path / "copy")
    assert fp8swap("patch", copy, "--select", "status:likely,unlikely").out == ""

    fp8swap("patch", copy, "--revert")
    for name, path in PACKAGES.items():
        assert sources(copy / name) == sources(path)


@pytest.mark.slow
def test_the_mpemu_style_compiles_and_changes_no_output(originals, tmp_path):
    folder = patched_packages(tmp_path, "mpemu")
    changed = {path: text for path, text in sources(folder).items() if b"from mpemu" in text}
    assert len(changed) > 500
    for path, text in changed.items():
        compile(text, str(path), "exec")
    assert outputs_under(folder) == originals


def products_by_ast(tree):
    """Goes by the last name alone, so it needs none of our analysis."""
    for node in ast.walk(tree):
        if isinstance(node, (ast.BinOp, ast.AugAssign)) and isinstance(node.op, ast.MatMult):
            yield node.lineno, "@"
        elif isinstance(node, ast.Call):
            name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
            callee = ast.unparse(node.func) if name in PRODUCTS or name == "linear" else ""
            if name in PRODUCTS or callee.endswith(("F.linear", "functional.linear")):
                yield node.lineno, callee


@pytest.mark.parametrize("name", slow_after(1, ["timm", "transformers"]))
def test_the_products_are_those_that_ast_finds(name):
    ours = collections.Counter(
        (site["path"], site["line"]) for site in sites_of(name) if site["kind"] == "matmul"
    )
    missed = []
    for path, text in sources(PACKAGES[name]).items():
        for line, callee in products_by_ast(ast.parse(text)) if MAY_MULTIPLY.search(text) else ():
            ours[str(path), line] -= 1
            missed += [callee] if ours[str(path), line] < 0 else []

    # timm's Muon optimiser calls addmm or baddbmm through an alias, which only we follow.
    assert {path for path, _ in +ours} <= {"optim/muon.py"}
    # NumPy's and OpenVINO's products take no tensors. transformers has a _grouped_mm of its own.
    foreign = "np.", "ov_ops."
    assert {callee for callee in missed if not callee.startswith(foreign)} <= {"_grouped_mm"}


def test_positions_and_routers_stay_precise_and_attention_and_projections_do_not():
    sites = [
        site
        for name in PACKAGES
        for site in sites_of(name)
        if site["kind"] not in ("add", "fusion") and "/modular_" not in site["path"]
    ]

    def reasons(scope, text=""):
        """By the authors' names, which the analysis does not go by."""
        found = [s for s in sites if re.search(scope, s["scope"]) and re.search(text, s["text"])]
        assert found
        return {site["precise"] for site in found}

    assert reasons("Rotary|sincos|sinusoidal_pos|PositionalEmbedding", "@|einsum") == {"positions"}
    assert reasons(r"^(?!Zaya|GraniteDocling)\w*(Router|TopKGating|MoEV1Gate)\b") == {"router"}
    assert reasons("HYV4Hyper") == {"autocast"}

    assert reasons("upcast_and_reordered_attn|InvariantPointAttention|LiteMLA") == {None}
    assert reasons("(?i)attention|attn|indexer", "^(?!.*mask)") == {None}
    projections = r"^(?!Zaya)\w*(MLP|Mlp|Experts|Mixer)\b|For[A-Z]|^(?!HYV4)\w*Head\b"
    assert reasons(projections, "^(?!.*router)") == {None}
    assert reasons("", "Conv") == {None}


@pytest.mark.slow
def test_the_installed_transformers_with_a_real_checkpoint():
    from huggingface_hub import snapshot_download

    try:
        name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
        snapshot_download(name, allow_patterns=["config.json"])
    except OSError:
        pytest.skip("needs the DistilBERT SST-2 checkpoint from huggingface.co")

    evaluator = ROOT / "tests" / "drivers" / "sst2.py"
    result = run(PACKAGES["transformers"], "--eval", evaluator, "--verify")

    assert result["verified"]
    assert result["flops_emulated"] == pytest.approx(1.0)
    assert result["metrics"]["accuracy"]["baseline"] >= 0.75
    assert 0 < result["metrics"]["logits.relative_error"]["patched"] < 0.1


@pytest.mark.slow
def test_fusions_in_bert_clip_and_llama_keep_their_outputs():
    evaluator = ROOT / "tests" / "drivers" / "fused_models.py"
    options = "--select", "kind:fusion", "--recipe", "none", "--verify"
    result = run(PACKAGES["transformers"], "--eval", evaluator, *options)
    fused = {site["id"].split(":")[1].split(".")[0] for site in result["sites"] if site["calls"]}

    assert fused >= {"BertSelfAttention", "CLIPAttention", "LlamaAttention", "LlamaMLP"}
    assert result["verified"]
    for name in ("bert", "clip_text_model", "llama"):
        assert result["metrics"][f"{name}.relative_error"]["patched"] < 1e-5
