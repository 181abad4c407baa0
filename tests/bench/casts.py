"""Times the e4m3 casts beside a copy, eager PyTorch and torch.compile, in one run.

.venv/bin/python tests/bench/casts.py [--device cpu|cuda] [--no-compile]
"""

import argparse
import functools
import statistics
import time

import torch

import fp8swap
from fp8swap._cast import cast
from fp8swap._native import Role


def in_pytorch(x, block):
    wide = x.float()
    if block == "none":
        return wide.clamp(-448, 448).to(torch.float8_e4m3fn).to(x.dtype)

    axis = {"tensor": (0, 1), "row": 1, "column": 0}[block]
    amax = wide.abs().amax(axis, keepdim=True)
    step = (amax / torch.full_like(amax, 448)).clamp_min(2.0**-126)
    codes = (wide * step.reciprocal()).clamp(-448, 448).to(torch.float8_e4m3fn)
    return (codes.float() * step).to(x.dtype)


def ours(x, block):
    if block == "column":
        return cast(x, "rowwise", Role.FACTOR_B, 0)
    return fp8swap.quantize(x, f"e4m3,block={block}")


def seconds(function, x, batch=10):
    """The median over batches of calls, each timed to the end of its last kernel."""
    wait = torch.cuda.synchronize if x.is_cuda else lambda: None
    times = []
    for _ in range(12):
        wait()
        started = time.perf_counter()
        for _ in range(batch):
            function(x)
        wait()
        times.append((time.perf_counter() - started) / batch)
    return statistics.median(times[3:])


def row(x, block, with_compile):
    mine, eager = functools.partial(ours, block=block), functools.partial(in_pytorch, block=block)
    assert torch.equal(mine(x), eager(x)), f"{block} differs from PyTorch"

    torch.compiler.reset()
    copy, t_mine, t_eager = (seconds(f, x) for f in (torch.clone, mine, eager))
    compiled = f"{seconds(torch.compile(eager), x) / copy:9.2f}" if with_compile else f"{'-':>9}"
    print(
        f"{str(x.dtype)[6:]:9}{block:7}{copy * 1e6:9.0f}{t_mine / copy:9.2f}"
        f"{t_eager / copy:9.2f}{compiled}{t_eager / t_mine:12.1f}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--no-compile", action="store_true")
    options = parser.parse_args()

    on_gpu = options.device != "cpu"
    shape = (16384, 8192) if on_gpu else (1024, 768)
    name = torch.cuda.get_device_name() if on_gpu else f"CPU, {torch.get_num_threads()} threads"
    print(f"{name}, PyTorch {torch.__version__}, {shape}; times as multiples of a copy")
    print("dtype    block    copy us  fp8swap    eager compiled  eager/ours")
    for dtype in (torch.bfloat16, torch.float32):
        x = torch.randn(shape, device=options.device).to(dtype)
        for block in ("none", "tensor", "row", "column"):
            row(x, block, not options.no_compile)

    small = torch.randn(1024, 768, device=options.device)
    for label, function in (("fp8swap", ours), ("eager", in_pytorch)):
        took = seconds(functools.partial(function, block="tensor"), small, batch=200)
        print(f"one call on 1024 x 768, per tensor, {label}: {took * 1e6:.0f} us")


if __name__ == "__main__":
    main()
