"""Times a Llama-shaped model with random weights: plain, with every site off, and emulated.

The last two run in fp8swap's own worker, on the installed transformers. This file is its evaluator.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import transformers
from timing import eager_cast, options, seconds

ON_GPU = os.environ.get("FP8SWAP_DEVICE", "cuda") != "cpu" and torch.cuda.is_available()
SIZES = {"hidden_size": 2048, "intermediate_size": 8192, "num_key_value_heads": 8}
SCALE = (
    {"num_hidden_layers": 16, "vocab_size": 128256}
    if ON_GPU
    else {"num_hidden_layers": 1, "vocab_size": 512}
)

with torch.device("cuda" if ON_GPU else "cpu"):
    torch.set_default_dtype(torch.bfloat16 if ON_GPU else torch.float32)
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**SIZES, **SCALE)).eval()
    tokens = torch.randint(512, (4, 1024 if ON_GPU else 16))


@torch.no_grad()
def forward():
    return model(tokens, use_cache=False).logits[0, 0, 0]


def evaluate():
    """The time goes to a file, since a metric that never repeats would keep the worker cold."""
    with open(os.environ["TIMES"], "a") as file:
        print(seconds(forward, 3, 5), torch.cuda.memory_allocated() if ON_GPU else 0, file=file)
    return forward().item()


def in_worker(selection, times):
    program = Path(__file__).parents[2] / "build" / "fp8swap"
    command = [program, "run", Path(transformers.__file__).parent, "--eval", __file__, "--json"]
    command += ["--python", sys.executable, "--select", selection]
    result = json.loads(subprocess.check_output(command, env={**os.environ, "TIMES": str(times)}))
    took, memory = times.read_text().split()[-2:]
    return float(took), int(memory), result["flops_emulated"]


def main():
    options(__doc__)
    plain = seconds(forward, 3, 5)
    print(f"plain forward: {plain * 1e3:.1f} ms")
    with tempfile.TemporaryDirectory() as folder:
        for selection in ("none", "kind:linear path:models/llama/*"):
            took, memory, share = in_worker(selection, Path(folder, "times"))
            print(
                f"{selection}: {took / plain:.2f} times, {share:.0%} of FLOPs, {memory >> 20} MiB"
            )

    torch.nn.Linear.forward = lambda self, x: eager_cast(x) @ eager_cast(self.weight).T
    print(f"every linear in eager PyTorch: {seconds(forward, 3, 5) / plain:.2f} times")


if __name__ == "__main__":
    main()
