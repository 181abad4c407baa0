"""Times the CLIP pattern as written and fused, with no rounding and with e4m3."""

import functools
import runpy
import shutil
import subprocess
import tempfile
from pathlib import Path

import torch
from timing import options, seconds

ROOT = Path(__file__).parents[2]


def load(selection, recipe):
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copy(ROOT / "tests" / "drivers" / "clip.py", folder)
        command = [ROOT / "build" / "fp8swap", "patch", copy, "--write", "--recipe", recipe]
        subprocess.run([*command, "--select", selection], check=True, capture_output=True)
        return runpy.run_path(copy)


def replayed(work):
    """The same kernels as a CUDA graph, which leaves Python's time out."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph.replay


def main():
    found = options(__doc__)
    variants = {
        "as written": load("none", "none"),
        "fused": load("kind:fusion", "none"),
        "e4m3 adds and scores, apart": load("kind:add,matmul -weight", "e4m3"),
        "e4m3 adds and scores, fused": load("kind:fusion", "e4m3"),
    }
    for dtype in (torch.float32, torch.bfloat16)[: 1 + found.on_gpu]:
        inputs = variants["fused"]["inputs"](found.device, dtype)
        for name, module in variants.items():
            work = functools.partial(module["scores_and_values"], *inputs)
            print(f"{dtype}, {name}: {seconds(work) * 1e6:.0f} us")
            if found.on_gpu:
                print(f"  as a CUDA graph: {seconds(replayed(work)) * 1e6:.0f} us")


if __name__ == "__main__":
    main()
