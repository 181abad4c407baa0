"""Compares each scheme's KL with that of llm-compressor's checkpoint, on the same samples.

Install llmcompressor with `pip install --no-deps`, as it would otherwise replace PyTorch.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import torch
from llmcompressor import oneshot
from llmcompressor.modifiers.quantization import QuantizationModifier
from transformers import AutoModelForCausalLM, AutoTokenizer, CompressedTensorsConfig

from fp8swap.worker.evaluators.hub import loading

PROGRAM = os.environ.get("FP8SWAP_PROGRAM", Path(__file__).parents[2] / "build" / "fp8swap")
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
THEIR_NAMES = {"fp8-dynamic": "FP8_DYNAMIC", "fp8-static": "FP8", "mxfp8": "MXFP8", "int8": "W8A8"}


class Listener:
    """Stands for the model, to learn which tokens the built-in evaluator gives it."""

    dtype = torch.float32

    def __init__(self):
        self.samples = []

    def __call__(self, input_ids, **_):
        self.samples.append(input_ids)
        return SimpleNamespace(logits=torch.zeros(*input_ids.shape, 1))


def samples_of(evaluator, work):
    evaluator.model = Listener()
    work()
    return evaluator.model.samples


@torch.no_grad()
def log_probabilities(model, samples):
    return [model(input_ids=ids).logits[0, :-1].log_softmax(-1) for ids in samples]


def their_checkpoint(scheme, calibration):
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    recipe = QuantizationModifier(targets="Linear", scheme=THEIR_NAMES[scheme], ignore=["lm_head"])
    batches = [{"input_ids": ids[0]} for ids in calibration]
    data = {"dataset": torch.utils.data.DataLoader(batches)} if scheme == "fp8-static" else {}
    oneshot(model=model, processor=AutoTokenizer.from_pretrained(MODEL), recipe=recipe, **data)

    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder, save_compressed=True)
        decoded = CompressedTensorsConfig(run_compressed=False)
        return AutoModelForCausalLM.from_pretrained(
            folder, dtype=torch.float32, quantization_config=decoded
        ).float()


def our_divergences():
    """From the file that is named, which `rank --schemes --json` wrote; or else from a new run."""
    command = [PROGRAM, "rank", "--hf", MODEL, "--schemes", "--by", "logits.kl", "--json"]
    text = Path(sys.argv[1]).read_bytes() if sys.argv[1:] else subprocess.check_output(command)
    return {row["scheme"]: row["patched"] for row in json.loads(text)["recipes"]}


def main():
    os.environ["FP8SWAP_DEVICE"] = "cpu"
    options = {"data": None, "samples": 0, "batch": 1, "trust": False, "revision": None}
    evaluator = loading.load({"model": MODEL, "dtype": "float32", **options})
    model, ours = evaluator.model, our_divergences()
    measured = samples_of(evaluator, lambda: list(evaluator.batches()))
    calibration = samples_of(evaluator, evaluator.calibrate)
    plain = log_probabilities(model, measured)

    for scheme in THEIR_NAMES:
        rounded = log_probabilities(their_checkpoint(scheme, calibration), measured)
        pairs = zip(plain, rounded, strict=True)
        theirs = torch.cat([(p.exp() * (p - q)).sum(-1) for p, q in pairs]).mean().item()
        print(
            f"{scheme}: {ours[scheme]:.5f} against {theirs:.5f}, {ours[scheme] / theirs - 1:+.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
