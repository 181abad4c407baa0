"""The demo's evaluator: an ordinary `--eval` file."""

import os

import torch
from model import CONTEXT, Model  # type: ignore[import-not-found]  # the copy that is open

import fp8swap
from fp8swap.worker.demo import training

device = os.environ.get("FP8SWAP_DEVICE", "cpu")
training_rows, rows, spare_rows = (passages.to(device) for passages in training.passages())
calibration_rows = training_rows[:: len(training_rows) // 64][:64]
network = Model()
network.load_state_dict(training.weights())
fp8swap.bind(network.to(device).eval())

DATA = f"{len(rows)} passages of Python's documentation"
CALIBRATION = f"{len(calibration_rows)} of the passages that it was trained on"
TEMPERATURE = 0.5
PROMPT = b"If the exception is not handled by any of these clauses, then the "

Metrics = dict[str, fp8swap.Samples | fp8swap.NextTokens]


def decode(letters: list[int]) -> str:
    return "".join(chr(letter) if chr(letter).isprintable() else "?" for letter in letters)


@torch.no_grad()
def measure(passages: torch.Tensor) -> Metrics:
    logits = network(passages[:, :-1])
    losses = training.losses(logits, passages)
    return {
        "perplexity": fp8swap.Samples(losses, exp=True),
        "logits": fp8swap.NextTokens(logits, passages[:, 1:], decode),
    }


def evaluate() -> Metrics:
    return measure(rows)


def holdout() -> Metrics:
    return measure(spare_rows)


def calibrate() -> None:
    measure(calibration_rows)


@torch.no_grad()
def write() -> str:
    """Draws each letter by its probability, with the same random numbers in every run."""
    letters = list(PROMPT)
    for _ in range(CONTEXT):
        logits = network(torch.tensor([letters[-CONTEXT:]], device=device))[0, -1]
        noise = torch.empty(len(logits)).exponential_().log()
        letters.append(int((logits.cpu() / TEMPERATURE - noise).argmax()))
    return decode(letters[len(PROMPT) :])
