"""Holds the estimates for a model's linear layers against measuring each layer alone.

Usage: estimates.py MODEL SAMPLES LENGTH [OPTION...]. The options go to `fp8swap rank`, and
`--time-only` leaves that out. Times are processor time, on the CPU.
"""

import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import torch
from scipy.stats import spearmanr

from fp8swap._runtime.models import name_models
from fp8swap.worker.evaluation.outputs import collect
from fp8swap.worker.evaluation.request import Request
from fp8swap.worker.evaluators.hub import loading
from fp8swap.worker.instrumenting import layers
from fp8swap.worker.observers import observing
from fp8swap.worker.observers.estimating.estimator import Task, estimate
from fp8swap.worker.observers.estimating.passes import by_batches

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import PROGRAM

RECIPE = "rowwise"


def rank(*options):
    choice = ["--split", "--by", "kl", "--select", "kind:linear", "--recipe", RECIPE]
    output = subprocess.check_output([PROGRAM, "rank", "--json", *choice, *options])
    return {(row["id"], row["path"]): row["delta"] for row in json.loads(output)["sites"]}


def compare(options):
    measured, estimated = rank(*options), rank("--estimate", *options)
    predicted, seen = [estimated[layer] for layer in measured], list(measured.values())
    print(f"{len(seen)} layers: Spearman {spearmanr(predicted, seen).statistic:.3f}")
    print(f"sum of the estimates {sum(predicted):.4g}, of the measurements {sum(seen):.4g}")


def seconds(function):
    started = time.process_time()
    function()
    return time.process_time() - started


def time_both(model, samples, length):
    """In this process, with all linear layers as one site."""
    os.environ["FP8SWAP_DEVICE"] = "cpu"
    options = {"model": model, "samples": int(samples), "length": int(length), "dtype": "float32"}
    evaluator = loading.load(options | {"data": None, "batch": 0, "trust": False})
    name_models()
    layers.install()
    setattr(torch.nn.Linear, layers.TAG, 0)
    baseline, request = collect(evaluator.evaluate()), Request({0: RECIPE})
    ways = [partial(by_batches, evaluator.batches)]

    def evaluate():
        with observing.following(request):
            collect(evaluator.evaluate())

    pairs = [
        (seconds(evaluate), seconds(lambda: estimate(ways, Task(request, [None]), baseline)))
        for _ in range(2)
    ]
    evaluation, estimation = map(min, zip(*pairs, strict=True))
    print(f"estimate {estimation:.1f} s: {estimation / evaluation:.1f} evaluations")


if __name__ == "__main__":
    model, samples, length, *more = sys.argv[1:]
    if more != ["--time-only"]:
        compare(["--hf", model, "--samples", samples, "--length", length, *more])
    time_both(model, samples, length)
