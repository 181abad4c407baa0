"""Exports public models with the defaults, and prints our numbers beside vLLM's.

Run `tests/run` first, then: PYTHONPATH=tests .venv/bin/python tests/bench/vllm_real.py [MODEL...]
"""

import json
import sys
import tempfile
from pathlib import Path
from pydoc_data.topics import topics

import torch
import transformers

from engine.client import Engine
from support import fp8swap

MODELS = [
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "sentence-transformers/all-MiniLM-L6-v2",
    "cross-encoder/ms-marco-MiniLM-L6-v2",
]
TEXTS = [" ".join(text.split()[:50]) for text in list(topics.values())[:32]]


def in_vllm(engine, original, folder):
    inputs = list(map(transformers.AutoTokenizer.from_pretrained(folder), TEXTS))
    before, after = (torch.cat(engine.run(each, inputs)["outputs"]) for each in (original, folder))
    if len(before) == len(TEXTS):
        return {"relative_error": (after - before).norm() / before.norm()}

    targets = torch.tensor([token for each in inputs for token in each["input_ids"][1:]])
    return {
        "kl": (before.exp() * (before - after)).sum(-1).mean(),
        "perplexity": torch.nn.functional.nll_loss(after, targets).exp(),
    }


engine = Engine()
for model in sys.argv[1:] or MODELS:
    with tempfile.TemporaryDirectory() as scratch:
        data, out = Path(scratch, "texts.jsonl"), Path(scratch, "out")
        data.write_text("".join(json.dumps({"text": text}) + "\n" for text in TEXTS))
        flags = "--hf", model, "--data", data, f"--samples={len(TEXTS)}"
        ours = json.loads(fp8swap("export", *flags, "-o", out, "--json").out)
        original = Path(transformers.utils.cached_file(model, "config.json")).parent

        for name, value in in_vllm(engine, original, out).items():
            found = next(each for key, each in ours["metrics"].items() if key.endswith(name))
            print(f"{model}: {name} {found['patched']:.6g} in fp8swap, {value:.6g} in vLLM")
engine.close()
