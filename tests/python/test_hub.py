"""`--hf`: each kind of model, with its baseline worked out independently."""

import json
import math
import shutil
import sys
from pathlib import Path

import numpy
import pytest
import soundfile
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

from fp8swap._evaluation import predictions
from fp8swap.worker.digests import digest_weights
from fp8swap.worker.evaluation.comparison import compare
from fp8swap.worker.evaluation.current import evaluation
from fp8swap.worker.evaluation.outputs import Outputs, collect
from fp8swap.worker.evaluators.hub import loading
from fp8swap.worker.evaluators.hub.data import builtin
from fp8swap.worker.evaluators.hub.tasks import choosing, language, speech
from fp8swap.worker.faults import Refusal
from letters import letters
from support import fp8swap, run, write_tree

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "film", "very", "not"]
SIZES = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 32,
}
TEMPLATE = (
    "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}"
    "{% if add_generation_prompt %}<assistant>{% endif %}"
)
QUESTIONS = [("Add 1 to 4.", "It is 5."), ("Hi", "Hello, how are you?"), ("Name a bird", "Owl")]


def save_bert(kind, folder, **settings):
    kind(transformers.BertConfig(vocab_size=len(WORDS), **SIZES, **settings)).save_pretrained(
        folder
    )
    transformers.BertTokenizer({word: i for i, word in enumerate(WORDS)}).save_pretrained(folder)
    return folder


def save_llama(folder, **settings):
    config = transformers.LlamaConfig(vocab_size=257, initializer_range=0.3, **SIZES, **settings)
    model = transformers.LlamaForCausalLM(config).eval()
    model.generation_config.update(do_sample=True, repetition_penalty=5.0)
    model.save_pretrained(folder)
    letters(chat_template=TEMPLATE).save_pretrained(folder)
    return model


def save_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.fixture
def load(monkeypatch):
    def load_model(folder, data=None, **options):
        usual = {"model": str(folder), "dtype": "float32", "batch": 0, "samples": 0, "trust": False}
        return loading.load({**usual, "data": data and str(data), **options})

    monkeypatch.setenv("FP8SWAP_DEVICE", "cpu")
    return load_model


def perplexity_of(model, rows):
    total = sum(model(ids, labels=ids).loss.item() * (ids.numel() - 1) for ids in rows)
    return math.exp(total / sum(ids.numel() - 1 for ids in rows))


def test_chats_are_scored_and_answered_through_the_template(tmp_path, load):
    model, tokenizer = save_llama(tmp_path), letters()
    data = save_lines(tmp_path / "a.jsonl", ({"instruction": q, "output": a} for q, a in QUESTIONS))
    evaluator = load(tmp_path, data, generate=5)
    outputs = collect(evaluator.evaluate())

    def ids(text):
        return tokenizer(text, return_tensors="pt").input_ids

    rows = [ids(f"<user>{question}<assistant>{answer}") for question, answer in QUESTIONS]
    assert outputs.numbers["perplexity"] == pytest.approx(perplexity_of(model, rows), rel=1e-4)
    assert evaluator.DATA == f"3 of 3 samples from {data} (columns instruction, output)"
    assert evaluator.FIRST_SAMPLE == "<user>Add 1 to 4.<assistant>It is 5."

    for (question, _), got in zip(QUESTIONS, outputs.texts["text"]["tokens"], strict=True):
        row = ids(f"<user>{question}<assistant>")
        for _ in range(5):
            row = torch.cat([row, model(row).logits[:, -1:].argmax(-1)], 1)
        assert got == row[0, -5:].tolist()


def test_running_text_is_packed_into_three_separate_parts(tmp_path, load):
    model = save_llama(tmp_path, max_position_embeddings=600)
    texts = [f"Line {number} of the text." for number in range(200)]
    (tmp_path / "a.txt").write_text("\n".join(texts))
    windows = letters()("\n\n".join(texts), return_tensors="pt").input_ids.split(600, 1)

    options = {"length": 600, "samples": 2, "calibration_samples": 2}
    evaluator = load(tmp_path, tmp_path / "a.txt", **options)
    for measure, rows in ((evaluator.evaluate, windows[:2]), (evaluator.holdout, windows[2:4])):
        want = perplexity_of(model, rows)
        assert collect(measure()).numbers["perplexity"] == pytest.approx(want, rel=1e-4)
    assert evaluator.CALIBRATION.startswith("2 windows of 600 tokens from")

    # The same file as --calibration gives no sample twice either.
    again = load(tmp_path, tmp_path / "a.txt", **options, calibration=str(tmp_path / "a.txt"))
    for each in (evaluator, again):
        seen = []
        each.model.get_input_embeddings().register_forward_pre_hook(
            lambda _, x, s=seen: s.extend(x)
        )
        each.calibrate()
        assert torch.equal(torch.cat(seen), torch.cat(windows[4:6]))

    other_data = load(tmp_path, tmp_path / "a.txt", **options | {"calibration_samples": 1})
    assert again.digest_calibration() == evaluator.digest_calibration()
    assert other_data.digest_calibration() != evaluator.digest_calibration()

    (batch,) = evaluator.batches()
    assert batch["logits"].shape == (2 * 599, 257)
    assert batch["logits"].requires_grad
    with pytest.raises(Refusal, match="at most 600 tokens"):
        load(tmp_path, length=601)


def test_a_copy_of_the_model_keeps_the_baselines_tokens(tmp_path, load, monkeypatch):
    monkeypatch.setattr(predictions, "_MOST_WHOLE_LOGITS", 1000)
    model = save_llama(tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    model.lm_head.weight.data *= 1.1
    model.save_pretrained(tmp_path / "b")

    stored = vars(collect(load(tmp_path / "a", samples=2).evaluate()))
    other, baseline = load(tmp_path / "b", samples=2), Outputs(**stored)
    rows = {row["measure"]: row for row in compare(baseline, collect(other.evaluate()))}
    assert 0 < float(rows["kl"]["patched"]) < 0.1


def test_cut_samples_and_another_dtype_are_noted(tmp_path, load):
    save_llama(tmp_path).bfloat16().save_pretrained(tmp_path)
    data = save_lines(tmp_path / "a.jsonl", [{"input_ids": [5] * 600}, {"input_ids": [6, 7]}])
    evaluator = load(tmp_path, data)
    assert evaluator.notes == [
        "1 of 2 samples are cut at 512 tokens. --length changes that.",
        "The checkpoint is in bfloat16, but runs here in float32. Pass --dtype bfloat16 to match.",
    ]
    assert "Python's documentation" in evaluator.CALIBRATION
    with pytest.raises(Refusal, match="token id 257"):
        load(tmp_path, save_lines(data, [{"input_ids": [5, 257]}]))


def test_a_device_map_gives_the_same_outputs(tmp_path, load):
    save_llama(tmp_path)
    places = {"model.embed_tokens": "cpu", "model.layers.0": "cpu", "model.layers.1": "disk"}
    places |= {"model.norm": "cpu", "model.rotary_emb": "cpu", "lm_head": "cpu"}
    (tmp_path / "map.json").write_text(json.dumps(places))
    whole, spread = (
        load(tmp_path, samples=1, device_map=given) for given in (None, str(tmp_path / "map.json"))
    )

    assert spread.model.model.layers[1].mlp.up_proj.weight.is_meta
    assert collect(spread.evaluate()).digest() == collect(whole.evaluate()).digest()
    assert digest_weights([spread.model]) == digest_weights([whole.model])


def scaled(weights, suffix):
    found = dict(weights)
    for name in [name for name in weights if name.endswith("proj.weight")]:
        scale = weights[name].abs().max() / 448
        found[name] = (weights[name] / scale).to(torch.float8_e4m3fn)
        found |= {name + suffix: scale} if suffix else {}
    return found


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda w: scaled(w, "_scale"), "dropped their scales"),
        (lambda w: scaled(w, "_scale_inv"), "dropped their scales"),
        (lambda w: scaled(w, ""), "stored as F8_E4M3"),
        (lambda w: {f"_orig_mod.{k}": x for k, x in w.items()}, "random.*It has _orig_mod"),
        (
            lambda w: {k: x for k, x in w.items() if "lm_head" not in k},
            r"random \(lm_head.weight\)",
        ),
        (lambda w: w | {"model.norm.weight": torch.ones(3)}, "shapes differ"),
    ],
)
def test_a_checkpoint_that_did_not_load_is_refused(change, message, tmp_path, load):
    save_llama(tmp_path)
    path = tmp_path / "model.safetensors"
    weights = {name: weight.clone() for name, weight in load_file(path).items()}
    save_file(change(weights), path, {"format": "pt"})
    with pytest.raises(Refusal, match=message):
        load(tmp_path, samples=1)


def test_harmless_gaps_in_a_checkpoint_are_accepted(tmp_path, load):
    save_llama(tmp_path / "tied", tie_word_embeddings=True)
    assert load(tmp_path / "tied", samples=1, length=8).notes == []

    # Many embedding models name a masked language model, but have neither its head nor a pooler.
    folder = save_bert(lambda c: transformers.BertModel(c, add_pooling_layer=False), tmp_path / "b")
    config = folder / "config.json"
    config.write_text(config.read_text().replace("BertModel", "BertForMaskedLM"))
    assert list(load(folder, samples=1).evaluate()) == ["embeddings"]
    with pytest.raises(Refusal, match="random"):
        load(folder, samples=1, task="classification")


@pytest.mark.parametrize(
    ("family", "saved", "want"),
    [
        ("gemma3", "Gemma3ForConditionalGeneration", "causal-lm"),
        ("qwen3_5", "Qwen3_5ForConditionalGeneration", "causal-lm"),
        ("llama4", "Llama4ForConditionalGeneration", "causal-lm"),
        ("llama", "LLaMAForCausalLM", "causal-lm"),
        ("llama", "LlamaModel", "embedding"),
        ("t5", "T5WithLMHeadModel", "seq2seq"),
        ("t5", "T5EncoderModel", "embedding"),
        ("bart", "BartForSequenceClassification", "classification"),
        ("bert", "BertForTokenClassification", "embedding"),
        ("wav2vec2", "Wav2Vec2ForCTC", "ctc"),
        ("wav2vec2", "Wav2Vec2ForSequenceClassification", "audio-classification"),
        ("dinov2", "Dinov2Model", "image-embedding"),
        ("wav2vec2", "Wav2Vec2Model", None),
        ("vit", "ViTForMaskedImageModeling", None),
        ("clip", "CLIPModel", None),
        ("blip", "BlipForConditionalGeneration", None),
    ],
)
def test_the_task_follows_from_the_configuration_alone(family, saved, want):
    config = transformers.AutoConfig.for_model(family, architectures=[saved])
    if want:
        assert choosing.choose(config, None)[0].name == want
    else:
        with pytest.raises(Refusal, match=f"no built-in evaluator for {saved}"):
            choosing.choose(config, None)


def test_the_text_side_of_a_multimodal_model_is_measured(tmp_path, load):
    text = {"vocab_size": 257, "head_dim": 8, "num_key_value_heads": 1, **SIZES}
    vision = {"image_size": 16, "patch_size": 8, **SIZES}
    config = transformers.Gemma3Config(
        text_config=text, vision_config=vision, mm_tokens_per_image=4
    )
    model = transformers.Gemma3ForConditionalGeneration(config).eval()
    model.save_pretrained(tmp_path)
    letters().save_pretrained(tmp_path)

    ids = letters()(builtin.paragraphs()[0].text, return_tensors="pt").input_ids[:, :512]
    got = collect(load(tmp_path, samples=1, generate=2).evaluate()).numbers["perplexity"]
    assert got == pytest.approx(perplexity_of(model, [ids]), rel=1e-4)


def test_a_sequence_model_is_scored_on_answers_or_on_the_baselines_output(tmp_path, load):
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(vocab_size=257, decoder_start_token_id=0, **sizes)
    model, tokenizer = transformers.T5ForConditionalGeneration(config).eval(), letters()
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)

    data = save_lines(tmp_path / "a.jsonl", ({"input": q, "target": a} for q, a in QUESTIONS))
    pairs = [[tokenizer(x, return_tensors="pt").input_ids for x in pair] for pair in QUESTIONS]
    total = sum(model(given, labels=wanted).loss.item() * wanted.numel() for given, wanted in pairs)
    want = math.exp(total / sum(wanted.numel() for _, wanted in pairs))
    got = collect(load(tmp_path, data).evaluate()).numbers["perplexity"]
    assert got == pytest.approx(want, rel=1e-4)

    evaluator = load(tmp_path, data, columns=["input", "answer="], generate=4)
    baseline = collect(evaluator.evaluate())
    written = [token for row in baseline.texts["text"]["tokens"] for token in row]
    assert baseline.tensors["logits"].argmax(-1).tolist() == written

    # A changed model writes other words, and is still scored along the baseline's.
    evaluator.model.decoder.final_layer_norm.weight.data *= -1
    patched = collect(evaluator.evaluate())
    rows = {row["measure"]: row for row in compare(baseline, patched)}
    assert rows["equal_share"]["patched"] == "0.0"
    torch.testing.assert_close(patched.tensors["logits"], -baseline.tensors["logits"])


def test_a_masked_model_predicts_hidden_tokens(tmp_path, load):
    folder = save_bert(transformers.BertForMaskedLM, tmp_path)
    (tmp_path / "a.txt").write_text("good\nfilm\n")
    outputs = collect(load(folder, tmp_path / "a.txt").evaluate())

    model = transformers.BertForMaskedLM.from_pretrained(folder)
    log_probs = model(torch.tensor([[2, 4, 3]])).logits[0, 1].log_softmax(-1)
    want = math.exp(-log_probs[[5, 7]].mean().item())
    assert outputs.numbers["perplexity"] == pytest.approx(want, rel=1e-4)
    assert outputs.tensors["embeddings"].shape == (2, 16)


def test_a_reranker_scores_pairs(tmp_path, load):
    folder = save_bert(transformers.BertForSequenceClassification, tmp_path, num_labels=1)
    model = transformers.BertForSequenceClassification.from_pretrained(folder)
    types = torch.tensor([[0, 0, 0, 1, 1]])
    scores = [
        model(torch.tensor([[2, 7, 3, n, 3]]), token_type_ids=types).logits for n in (5, 6, 8)
    ]
    records = (
        {"query": "film", "passage": word, "label": score.item()}
        for word, score in zip(("good", "bad", "very"), scores, strict=True)
    )

    outputs = collect(load(folder, save_lines(tmp_path / "a.jsonl", records)).evaluate())
    torch.testing.assert_close(outputs.tensors["logits"], torch.cat(scores), rtol=1e-4, atol=1e-7)
    names = [row["measure"] or row["output"] for row in compare(outputs, outputs)]
    assert names == ["label_correlation", "rank_correlation", "relative_error"]
    assert outputs.numbers["label_correlation"] == pytest.approx(1)


def test_an_encoder_gives_the_same_embeddings_in_any_batches(tmp_path, load):
    folder = save_bert(transformers.BertModel, tmp_path)
    alone, padded = (collect(load(folder, batch=n, samples=5).evaluate()).tensors for n in (1, 4))
    assert alone["embeddings"].shape == (5, 16)
    torch.testing.assert_close(alone, padded)
    with pytest.raises(Refusal, match="--generate is for"):
        load(folder, generate=3)


def test_images_take_their_labels_from_their_folders(tmp_path, load):
    import timm

    model = timm.create_model("test_resnet", num_classes=2)
    model.get_classifier().bias.data[0] = 100
    names = {"label_names": ["red, crimson", "sky blue"]}
    folder = tmp_path / "model"
    timm.models.save_for_hf(model, folder, model_config=names, safe_serialization=True)

    for name in ("Crimson/a.PNG", "Crimson/b.jpg", "Crimson/c.png", "sky_blue/a.png"):
        (tmp_path / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (20, 30)).save(tmp_path / "images" / name)
    evaluator = load(folder, tmp_path / "images")
    assert collect(evaluator.evaluate()).numbers == {"top1": 0.75}

    with pytest.raises(Refusal, match="No sample is left to calibrate on"):
        evaluator.calibrate()
    with pytest.raises(Refusal, match="needs images"):
        load(folder)
    weights = {k: x.clone() for k, x in model.state_dict().items() if k != "bn1.running_var"}
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(Refusal, match=r"random.*bn1\.running_var"):
        load(folder, tmp_path / "images")


def test_clips_are_resampled_transcribed_and_scored(tmp_path, load):
    convolutions = {"conv_dim": (8, 8), "conv_stride": (20, 20), "conv_kernel": (20, 20)}
    config = transformers.Wav2Vec2Config(vocab_size=4, **convolutions, **SIZES)
    model = transformers.Wav2Vec2ForCTC(config)
    model.lm_head.bias.data[3] = 100
    model.save_pretrained(tmp_path / "m")
    write_tree(tmp_path, {"m/vocab.json": '{"<pad>": 0, "<unk>": 1, "|": 2, "A": 3}'})
    tokenizer = transformers.Wav2Vec2CTCTokenizer(str(tmp_path / "m/vocab.json"))
    processor = transformers.Wav2Vec2Processor(transformers.Wav2Vec2FeatureExtractor(), tokenizer)
    processor.save_pretrained(tmp_path / "m")

    write_tree(tmp_path, {"clips/one.txt": "A.", "clips/two.txt": "not a word"})
    soundfile.write(tmp_path / "clips/one.wav", numpy.random.rand(44100, 2) - 0.5, 44100)
    soundfile.write(tmp_path / "clips/two.flac", numpy.random.rand(8000) - 0.5, 8000)
    outputs = collect(load(tmp_path / "m", tmp_path / "clips").evaluate())

    assert outputs.texts["text"]["values"] == ["A", "A"]
    assert outputs.numbers["wer"] == pytest.approx(2 / 4)
    assert outputs.predictions["logits"]["counts"].tolist() == [16000 // 400] * 2
    assert speech._edit_distance(list("kitten"), list("sitting")) == 3


def test_a_processor_runs_with_every_site_off(tmp_path, monkeypatch):
    save_llama(tmp_path)
    sites = []

    def prepare(task, group):
        sites.append(evaluation.site(7))
        return task.pad([task.encode(sample) for sample in group])

    monkeypatch.setenv("FP8SWAP_DEVICE", "cpu")
    monkeypatch.setattr(language.CausalModel, "prepare", prepare)
    monkeypatch.setattr(evaluation, "switches", {7: "on"})
    options = {"model": str(tmp_path), "dtype": "float32", "batch": 0, "samples": 2, "trust": False}
    loading.load(options | {"data": None, "calibration_samples": 3}, evaluation.paused).calibrate()

    assert sites == [None] * (1 + 3)  # and calibration takes a sample at a time, with no padding
    assert evaluation.site(7) == "on"


def test_an_lm_eval_task_gives_a_value_for_each_document(tmp_path, load):
    model, tokenizer = save_llama(tmp_path), letters()
    records = [{"q": f"Is {n} odd?", "a": n % 2} for n in range(8)]
    task = {
        "task": "odd",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(save_lines(tmp_path / "a.jsonl", records))}},
        "test_split": "test",
        "output_type": "loglikelihood",
        "doc_to_text": "{{q}}",
        "doc_to_target": " is {{a}}",
        "metric_list": [{"metric": "perplexity"}, {"metric": "acc"}],
    }
    (tmp_path / "odd.yaml").write_text(json.dumps(task))
    evaluator = load(tmp_path, harness_task=str(tmp_path / "odd.yaml"), samples=4)

    def loss(record):
        ids = tokenizer(f"{record['q']} is {record['a']}", return_tensors="pt").input_ids
        logits = model(ids).logits[0, -6:-1]
        return torch.nn.functional.cross_entropy(logits, ids[0, -5:], reduction="sum").item()

    for measure, documents in (
        (evaluator.evaluate, records[::2]),
        (evaluator.holdout, records[1::2]),
    ):
        outputs = collect(measure())
        got = outputs.samples["perplexity"]["values"].tolist()
        assert got == pytest.approx(list(map(loss, documents)), rel=1e-4)
    assert [row["samples"] for row in compare(outputs, outputs)] == [4, 4]
    assert evaluator.DATA.startswith("4 of 8 documents of odd.yaml")


def test_a_models_own_code_is_not_run(tmp_path, load):
    config = {"model_type": "homemade", "auto_map": {"AutoConfig": "code.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "code.py").write_text("raise SystemExit('it ran')")
    with pytest.raises(Refusal, match="--trust-remote-code"):
        load(tmp_path)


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
    arguments += ["--python", sys.executable]  # a fork has the installed library loaded already
    result = run(tmp_path / "checkout", "--recipe=e4m3", *arguments)
    assert result["metrics"]["accuracy"]["baseline"] == pytest.approx(2 / 3)
    assert result["metrics"]["logits.kl"]["patched"] == 0
    assert result["data"].startswith("3 of 6 samples")
    assert result["flops_emulated"] == 1
    assert all(site["calls"] and site["id"].startswith("src/") for site in result["sites"])


def in_e4m3(x):
    step = x.abs().max() / 448
    return (x * (1 / step)).clamp(-448, 448).to(torch.float8_e4m3fn).float() * step


@pytest.mark.slow
def test_distilgpt2s_delta_equals_a_plain_pytorch_emulation(tmp_path):
    name, texts = "distilbert/distilgpt2", [sample.text for sample in builtin.paragraphs()[:3]]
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
