"""The demo's evaluator: an ordinary `--eval` file."""

import os

import torch
from model import Model  # type: ignore[import-not-found]  # the copy that is open in the workbench

from fp8swap.worker.demo import training

device = os.environ.get("FP8SWAP_DEVICE", "cpu")
rows = training.passages()[1].to(device)
network = Model()
network.load_state_dict(training.weights())
network.to(device).eval()


@torch.no_grad()
def evaluate() -> dict[str, float | torch.Tensor]:
    logits = network(rows[:, :-1])
    return {"perplexity": training.loss(logits, rows).exp().item(), "logits": logits}
