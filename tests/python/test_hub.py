"""`--hf`: data as people save it, each kind of model, and one result worked out independently."""

import json
import math
import shutil
from pathlib import Path

import pytest
import torch
import transformers
from PIL import Image

from fp8swap.worker.faults import Refusal
from fp8swap.worker.hub import data, loading
from fp8swap.worker.outputs import collect
from support import fp8swap, run

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "film", "very", "not"]
SIZES = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 32,
}
TWO = [("good, café", "1"), ("bad", "0")]


@pytest.mark.parametrize(
    ("name", "contents", "want"),
    [
        ("a.csv", '\ufeffText,Label\r\n"good, café",1\r\n\r\n,\r\nbad,0\r\n'.encode(), TWO),
        ("a.CSV", "\nid; LABEL ;Sentence\n7;1;good, café\n8;0;bad".encode("cp1252"), TWO),
        ("a.csv", "sep=;\rwords;label\rgood, café;1\rbad;0\r".encode("utf-16"), TWO),
        ("a.tsv", b'sentence\tlabel\n"so" he said\t1\n', [('"so" he said', "1")]),
        ("a.csv", b'text\n"two\nlines"\n', [("two\nlines", None)]),
        ("a.csv", b"text\nwell, no quotes\n", [("well, no quotes", None)]),
        (
            "a.jsonl",
            '\ufeff{"TEXT": "good, café", "label": 1}\r\n\r\n{"text": "bad", "label": 0}'.encode(),
            TWO,
        ),
        ("a.json", b'["one", {"text": "two"}]', [("one", None), ("two", None)]),
        ("a.txt", b"\xef\xbb\xbfone\r\n\r\n two \r\n", [("one", None), ("two", None)]),
    ],
)
def test_data_is_read_as_people_save_it(name, contents, want, tmp_path):
    (tmp_path / name).write_bytes(contents)
    assert [(s.text, s.label) for s in data.read_texts(tmp_path / name)] == want


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("a.csv", "x,y\n1,2", "no column 'text', only x, y"),
        ("a.jsonl", '{"text": "a"}\n{"text', "line 2, is not JSON"),
        ("a.txt", "\n \n", "has no text"),
        ("a.parquet", "PAR1\0", "is not text"),
    ],
)
def test_bad_data_is_explained(name, contents, message, tmp_path):
    (tmp_path / name).write_text(contents)
    with pytest.raises(Refusal, match=message):
        data.read_texts(tmp_path / name)


def save_bert(kind, folder, **settings):
    kind(transformers.BertConfig(vocab_size=len(WORDS), **SIZES, **settings)).save_pretrained(
        folder
    )
    transformers.BertTokenizer({word: i for i, word in enumerate(WORDS)}).save_pretrained(folder)
    return folder


def evaluate(folder, path, monkeypatch, **options):
    monkeypatch.setenv("FP8SWAP_DEVICE", "cpu")
    usual = {"model": str(folder), "dtype": "float32", "batch": 0, "samples": 0, "trust": False}
    return collect(loading.load({**usual, "data": path and str(path), **options}).evaluate())


def test_an_encoder_gives_the_same_embeddings_in_any_batches(tmp_path, monkeypatch):
    folder = save_bert(transformers.BertModel, tmp_path)
    alone, padded = (
        evaluate(folder, None, monkeypatch, batch=n, samples=5).tensors for n in (1, 4)
    )
    assert alone["embeddings"].shape == (5, 16)
    torch.testing.assert_close(alone, padded)


def test_images_take_their_labels_from_their_folders(tmp_path, monkeypatch):
    config = transformers.ViTConfig(
        image_size=16, patch_size=8, **SIZES, id2label={0: "red, crimson", 1: "sky blue"}
    )
    model = transformers.ViTForImageClassification(config)
    model.classifier.bias.data[0] = 100
    model.save_pretrained(tmp_path / "model")
    transformers.ViTImageProcessor(size={"height": 16, "width": 16}).save_pretrained(
        tmp_path / "model"
    )

    for name in ("Crimson/a.PNG", "Crimson/b.jpg", "Crimson/c.png", "sky_blue/a.png"):
        (tmp_path / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (20, 30)).save(tmp_path / "images" / name)
    assert evaluate(tmp_path / "model", tmp_path / "images", monkeypatch).numbers == {"top1": 0.75}
    with pytest.raises(Refusal, match="needs images"):
        evaluate(tmp_path / "model", None, monkeypatch)


def test_a_models_own_code_is_not_run(tmp_path, monkeypatch):
    config = {"model_type": "homemade", "auto_map": {"AutoConfig": "code.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "code.py").write_text("raise SystemExit('it ran')")
    with pytest.raises(Refusal, match="--trust-remote-code"):
        evaluate(tmp_path, None, monkeypatch)


def test_a_checkout_of_the_library_is_what_runs(tmp_path):
    labels = {0: "NEGATIVE", 1: "POSITIVE"}
    folder = save_bert(transformers.BertForSequenceClassification, tmp_path / "m", id2label=labels)
    (tmp_path / "data.csv").write_text("text;label\n" + "very good;positive\nbad film;0\n" * 3)

    package, ignored = tmp_path / "checkout/src/transformers", shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(transformers.__file__).parent, package, ignore=ignored)
    source = package / "models/bert/modeling_bert.py"
    source.write_text(
        source.read_text().replace(
            "self.classifier(pooled_output)",
            "self.classifier(pooled_output) * 0 + torch.tensor([0, 1])",
        )
    )

    arguments = ["--hf", folder, "--data", tmp_path / "data.csv", "--samples", 3, "--device", "cpu"]
    result = run(tmp_path / "checkout", *arguments)
    assert result["metrics"]["accuracy"]["baseline"] == pytest.approx(2 / 3)
    assert result["metrics"]["logits.kl"]["patched"] == 0
    assert result["data"].startswith("3 of 6 samples")
    assert result["flops_emulated"] == 1
    assert all(site["calls"] and site["id"].startswith("src/") for site in result["sites"])


def in_e4m3(x):
    step = x.abs().max() / 448
    return (x * (1 / step)).clamp(-448, 448).to(torch.float8_e4m3fn).float() * step


def test_distilgpt2s_delta_equals_a_plain_pytorch_emulation(tmp_path):
    name, texts = "distilbert/distilgpt2", [sample.text for sample in data.default_texts()[:3]]
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        model = transformers.AutoModelForCausalLM.from_pretrained(name).eval()
    except OSError:
        pytest.skip("needs distilgpt2 from huggingface.co")

    @torch.no_grad()
    def perplexity():
        rows = [tokenizer(text, return_tensors="pt").input_ids for text in texts]
        total = sum(model(ids, labels=ids).loss.item() * (ids.numel() - 1) for ids in rows)
        return math.exp(total / sum(ids.numel() - 1 for ids in rows))

    baseline = perplexity()
    for path, layer in model.named_modules():
        if type(layer).__name__ == "Conv1D" and not path.startswith("transformer.h.0."):
            layer.weight.data = in_e4m3(layer.weight.data)
            layer.register_forward_pre_hook(lambda _, inputs: in_e4m3(inputs[0]))

    arguments = [
        "--samples",
        3,
        "--batch",
        1,
        "--select",
        "scope:Conv1D kind:matmul",
        "--skip",
        "*.h.0",
    ]
    result = run("--hf", name, *arguments, "--device", "cpu", "--verify")
    got = result["metrics"]["perplexity"]

    assert got["baseline"] == pytest.approx(baseline, rel=1e-5)
    assert got["delta"] == pytest.approx(perplexity() - baseline, rel=1e-3)
    assert got["interval"][0] < got["delta"] < got["interval"][1]
    assert result["verified"]
    assert sum(bool(layer["tensors"]) for layer in result["sites"][0]["layers"]) == 20


def test_its_options_need_a_model(project):
    assert "go with --hf" in fp8swap("run", "--demo", "--batch", 2, status=2).err
    assert (
        "no file or folder" in fp8swap("run", "--hf", "x", "--data", project / "no", status=1).err
    )
