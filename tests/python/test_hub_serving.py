"""`--hf` measures a model as it is served, by default too."""

import json
import math
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import save_file
from test_hub import SIZES, load, perplexity_of, save_bert, save_lines, save_llama  # noqa: F401
from tokenizers.processors import TemplateProcessing

from fp8swap.worker.evaluation.outputs import collect
from fp8swap.worker.faults import Refusal
from letters import letters
from support import fp8swap, run, write_tree

# ruff: noqa: F811

CODE = Path(transformers.__file__).parent
TEXTS = ["A short one.", "This is the second, and it is longer.", "Third."]


def perplexity(evaluator):
    return collect(evaluator.evaluate()).numbers["perplexity"]


def plain_perplexity(model, texts):
    rows = [letters()(text, return_tensors="pt").input_ids for text in texts]
    return pytest.approx(perplexity_of(model, rows), rel=1e-4)


def test_with_nothing_chosen_a_model_takes_the_scheme_and_the_type_of_an_engine(tmp_path, device):
    save_llama(tmp_path).bfloat16().save_pretrained(tmp_path)
    flags = CODE / "models/llama/modeling_llama.py", "--hf", tmp_path, "--samples=2"

    result = run(*flags, "--device", device)
    assert result["scheme"] == "fp8-dynamic"
    assert result["sites"][0]["operands"].startswith("float32" if device == "cpu" else "bfloat16")
    assert "scheme" not in run(*flags, "--recipe", "e4m3")


def test_attention_scores_are_capped(tmp_path, load):
    sizes = SIZES | {"num_key_value_heads": 1, "head_dim": 8, "initializer_range": 1.0}
    config = transformers.Gemma2Config(vocab_size=257, attn_logit_softcapping=0.1, **sizes)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    model.save_pretrained(tmp_path)
    letters().save_pretrained(tmp_path)

    data = save_lines(tmp_path / "a.jsonl", TEXTS)
    assert perplexity(load(tmp_path, data)) == plain_perplexity(model.eval(), TEXTS)


@pytest.mark.parametrize("length", [0, 8])
def test_a_text_that_has_its_first_token_gets_no_second(length, tmp_path, load):
    save_llama(tmp_path)
    tokenizer = letters()
    start = tokenizer.eos_token
    tokenizer._tokenizer.post_processor = TemplateProcessing(
        single=f"{start} $A", special_tokens=[(start, tokenizer.eos_token_id)]
    )
    tokenizer.save_pretrained(tmp_path)

    bare = save_lines(tmp_path / "a.jsonl", TEXTS[1:2])
    marked = save_lines(tmp_path / "b.jsonl", [start + TEXTS[1]])
    first, second = (perplexity(load(tmp_path, data, length=length)) for data in (bare, marked))
    assert first == second


@pytest.mark.parametrize("side", ["left", "right"])
def test_padding_is_not_measured(side, tmp_path, load):
    model, tokenizer = save_llama(tmp_path), letters(padding_side=side)
    tokenizer.pad_token = tokenizer.eos_token
    rows = [dict(tokenizer(text, padding="max_length", max_length=64)) for text in TEXTS]

    masked = save_lines(tmp_path / "a.jsonl", rows)
    assert perplexity(load(tmp_path, masked)) == plain_perplexity(model, TEXTS)
    with pytest.raises(Refusal, match="attention_mask"):
        load(tmp_path, save_lines(tmp_path / "b.jsonl", [row["input_ids"] for row in rows]))


def test_a_chat_reaches_its_template_with_its_tools(tmp_path, load):
    save_llama(tmp_path)
    template = (
        "{{ tools[0].function.name }} {{ messages[1].tool_calls[0].function.arguments.city }}"
    )
    letters(chat_template=template).save_pretrained(tmp_path)
    call = {"function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    chat = [{"role": "user", "content": "Rain?"}, {"role": "assistant", "tool_calls": [call]}]
    tools = [{"type": "function", "function": {"name": "weather"}}]

    for given in (tools, json.dumps(tools)):
        data = save_lines(tmp_path / "a.jsonl", [{"messages": chat, "tools": given}])
        assert load(tmp_path, data).FIRST_SAMPLE == "weather Oslo"


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        ({"pooling_mode_cls_token": True}, lambda x: x[0]),
        ({"pooling_mode_lasttoken": True}, lambda x: x[-1]),
        ({"pooling_mode": "max"}, lambda x: x.amax(0)),
        ({"pooling_mode": "mean_sqrt_len_tokens"}, lambda x: x.sum(0) / math.sqrt(len(x))),
    ],
)
def test_an_embedding_is_pooled_projected_and_normalised(pooling, pool, tmp_path, load):
    save_bert(transformers.BertForMaskedLM, tmp_path)
    steps = {"": "Transformer", "1": "Pooling", "2": "Dense", "3": "Normalize"}
    files = {
        "modules.json": [{"path": path, "type": f"models.{kind}"} for path, kind in steps.items()],
        "1/config.json": pooling,
        "2/config.json": {"activation_function": "torch.nn.modules.activation.Tanh"},
    }
    write_tree(tmp_path, {name: json.dumps(value) for name, value in files.items()})
    weight = torch.randn(4, 16) / 8
    save_file({"linear.weight": weight}, tmp_path / "2/model.safetensors")

    texts = ["good film", "not very very bad film"]
    evaluator = load(tmp_path, save_lines(tmp_path / "a.jsonl", texts))
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    for text, got in zip(texts, evaluator.evaluate()["embeddings"], strict=True):
        want = (weight @ pool(evaluator.model(**tokenizer(text, return_tensors="pt"))[0][0])).tanh()
        torch.testing.assert_close(got, want / want.norm())


def test_a_vision_language_model_on_text_says_what_did_not_run(tmp_path):
    text = SIZES | {"vocab_size": 257, "num_key_value_heads": 1, "head_dim": 8}
    vision = SIZES | {"image_size": 28, "patch_size": 14}
    config = transformers.Gemma3Config(
        text_config=text, vision_config=vision, mm_tokens_per_image=4
    )
    model = transformers.Gemma3ForConditionalGeneration(config)
    model.save_pretrained(tmp_path)
    letters().save_pretrained(tmp_path)

    code = CODE / "models/gemma3/modeling_gemma3.py", CODE / "integrations/sdpa_attention.py"
    printed = fp8swap("run", *code, "--hf", tmp_path, "--samples=2", "--recipe=e4m3").out
    idle = 1 - model.model.language_model.num_parameters() / model.num_parameters()
    assert "100%" not in printed.partition("Predicted")[0]
    assert f"of the text path's matrix FLOPs emulated, e4m3, on CPU; {idle:.0%} of the w" in printed
