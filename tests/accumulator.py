"""Hopper's accumulator as docs/accumulators.md describes it, in plain vectorised PyTorch."""

import torch

FLOAT8 = {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2}


def exponents(x, least):
    return torch.where(x == 0, -1000, (torch.frexp(x).exponent - 1).clamp_min(least))


def truncate(x, exponent):
    unit = torch.exp2((exponent.clamp_min(-100) - 13).float())
    return (x / unit).trunc() * unit


def hopper_product(a, b, accum):
    """`a @ b.T` for two float8 matrices."""
    a_exponents, b_exponents = (
        exponents(x.float(), -6 if x.dtype == FLOAT8["e4m3"] else -14) for x in (a, b)
    )
    a, b = a.float(), b.float()
    total = running = a.new_zeros(len(a), len(b))

    for start in range(0, a.size(1), 32):
        if accum == "hopper" and start % 128 == 0:
            total, running = total + running, torch.zeros_like(running)

        run = slice(start, start + 32)
        top = (a_exponents[:, None, run] + b_exponents[None, :, run]).amax(-1)
        top = torch.maximum(top, exponents(running, -126))
        products = truncate(a[:, None, run] * b[None, :, run], top[..., None])
        running = products.sum(-1) + truncate(running, top)
        running = truncate(running, exponents(running, -126))
    return total + running
