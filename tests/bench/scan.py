"""Times scanning beside ast-grep, in one run: the installed transformers, then ten copies of it.

.venv/bin/pip install ast-grep-cli && .venv/bin/python tests/bench/scan.py
"""

import importlib.util
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[2] / "build" / "fp8swap"
AST_GREP = shutil.which("ast-grep", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
ROUNDS = 7


def measure(command, cache):
    """Seconds, and peak memory in MB."""
    env = {**os.environ, "XDG_CACHE_HOME": str(cache)}
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=env)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def compare(tree, cache, rounds):
    ours = [PROGRAM, "scan", "--json", tree]
    peer = [AST_GREP, "run", "-l", "python", "-p", "torch.matmul($$$A)", tree]
    samples = {"ast-grep": [], "first scan": [], "opening again": []}

    for _ in range(rounds):
        shutil.rmtree(cache, ignore_errors=True)
        for name, command in zip(samples, (peer, ours, ours), strict=True):
            samples[name].append(measure(command, cache))

    medians = {name: statistics.median(t for t, _ in runs) for name, runs in samples.items()}
    for name, seconds in medians.items():
        memory = max(megabytes for _, megabytes in samples[name])
        print(f"  {name:14}{seconds:7.2f} s{seconds / medians['ast-grep']:7.2f} x{memory:6.0f} MB")


def main():
    source = Path(importlib.util.find_spec("transformers").origin).parent
    skipped = shutil.ignore_patterns("__pycache__")

    with tempfile.TemporaryDirectory() as scratch:
        tree, cache = Path(scratch, "tree"), Path(scratch, "cache")
        shutil.copytree(source, tree / "0", ignore=skipped)
        print(f"transformers, {os.cpu_count()} cores, median of {ROUNDS}")
        compare(tree, cache, ROUNDS)

        for copy in range(1, 10):
            shutil.copytree(source, tree / str(copy), ignore=skipped)
        print("ten copies, once")
        compare(tree, cache, 1)


if __name__ == "__main__":
    main()
