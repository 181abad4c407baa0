"""Times a warm delta of the demo, from the key to the screen, beside one patched evaluation."""

import os
import runpy
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import torch
from timing import seconds

from fp8swap.worker.demo import model, training

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from screen import Screen
from support import PROGRAM, fp8swap


def patched_evaluation(folder):
    copy = shutil.copy(model.__file__, folder)
    fp8swap("patch", copy, "--write", "--select", "all")
    network, rows = runpy.run_path(copy)["Model"]().eval(), training.passages()[1]
    return torch.no_grad()(lambda: training.losses(network(rows[:, :-1]), rows))


def time_a_run(screen, number):
    started = time.perf_counter()
    os.write(screen.master, b"r")
    while f"Run {number}," not in screen.text:
        screen.read(0.002)
    return time.perf_counter() - started


def main():
    with tempfile.TemporaryDirectory() as folder:
        evaluate = patched_evaluation(folder)
        env = {"XDG_STATE_HOME": folder, "FP8SWAP_PYTHON": sys.executable}
        screen = Screen([PROGRAM, "--demo", "--device", "cpu"], 80, 24, env)
        screen.expect("· warm", seconds=300).send("a", "3")
        pairs = [(time_a_run(screen, n), seconds(evaluate, 1, 1)) for n in range(1, 16)]
        screen.close()

    delta, evaluation = map(statistics.median, zip(*pairs, strict=True))
    print(
        f"warm delta {delta:.3f} s, evaluation {evaluation:.3f} s: {delta / evaluation:.2f} times"
    )


if __name__ == "__main__":
    main()
