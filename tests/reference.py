"""docs/recipes.md again in NumPy: slow, plain, and sharing nothing with libfp8emu.

Rounding looks a value up in a list of all that the format can hold.
"""

import functools
import math
import random

import numpy as np
import torch

F32 = np.float32

# exponent bits, mantissa bits, bias, max, what lies beyond it, whether there is a negative zero
FORMATS = {
    "e4m3": (4, 3, 7, 448, math.nan, True),
    "e5m2": (5, 2, 15, 57344, math.inf, True),
    "e4m3fnuz": (4, 3, 8, 240, math.nan, False),
    "e5m2fnuz": (5, 2, 16, 57344, math.nan, False),
    "e4m3ieee": (4, 3, 7, 240, math.inf, True),
    "e3m4": (3, 4, 3, 30, math.nan, True),
    "e3m2": (3, 2, 3, 28, 28, True),
    "e2m3": (2, 3, 1, 7.5, 7.5, True),
    "e2m1": (2, 1, 1, 6, 6, True),
    "fp16": (5, 10, 15, 65504, math.inf, True),
    "bf16": (8, 7, 127, 255 * 2.0**120, math.inf, True),
    "tf32": (8, 10, 127, 2047 * 2.0**117, math.inf, True),
}
INTEGERS = {"int8": 127, "int4": 7, "int8sym": 127}
ROUNDINGS = ["even", "away", "zero", "up", "down", "trunc"]
SCALE_MODES = ["floor", "ceil", "midmax", "option3", "topbinade", "compressed"]


def bits(x):
    return x.cpu().contiguous().view({4: torch.int32, 2: torch.int16, 1: torch.uint8}[x.itemsize])


def same_bits(got, want):
    return got.shape == want.shape and torch.equal(bits(got), bits(want))


def same_numbers(got, want):
    """Bit for bit, but any NaN is as good as another."""
    got, nans = got.cpu(), want.isnan()
    return torch.equal(got.isnan(), nans) and same_bits(got[~nans], want[~nans])


def every_value(dtype):
    return torch.arange(-32768, 32768, dtype=torch.int32).to(torch.int16).view(dtype)


@functools.cache
def magnitudes(name):
    """In the order of their codes, and carried on for a few binades past the max."""
    exponent_bits, mantissa_bits, bias = FORMATS[name][:3]
    exponent, mantissa = np.divmod(
        np.arange(2**exponent_bits + 2 << mantissa_bits), 2**mantissa_bits
    )
    return (mantissa / 2**mantissa_bits + (exponent > 0)) * 2.0 ** (np.maximum(exponent, 1) - bias)


def lowest_integer(name):
    return -INTEGERS[name] - (name != "int8sym")


def round_to_integer(values, name, rounding):
    x = values.astype(np.float64)
    up, down = np.floor(x + 0.5), np.ceil(x - 0.5)
    whole = {
        "even": np.rint(x),
        "away": np.where(x < 0, down, up),
        "zero": np.where(x < 0, up, down),
        "up": up,
        "down": down,
        "trunc": np.trunc(x),
    }[rounding]
    return (np.clip(whole, lowest_integer(name), INTEGERS[name]) + 0.0).astype(F32)


def round_to(values, name, rounding="even", overflow="saturate", daz=False):
    if name in INTEGERS:
        return round_to_integer(values, name, rounding)

    _, _, bias, top, beyond, has_negative_zero = FORMATS[name]
    table, negative = magnitudes(name), np.signbit(values)
    size = np.minimum(np.abs(values.astype(np.float64)), table[-2])
    code = np.searchsorted(table, size, side="right") - 1
    middle = (table[code] + table[code + 1]) / 2

    ties = {"even": code % 2 == 1, "away": True, "up": ~negative, "down": negative}
    grows = (size > middle) | ((size == middle) & ties.get(rounding, False))
    result = table[code + (grows & (rounding != "trunc"))]
    result = np.where(result > top, top if overflow == "saturate" else beyond, result)
    result = np.where(daz & (result < 2.0 ** (1 - bias)), 0, result)
    return np.where(negative & ((result != 0) | has_negative_zero), -result, result).astype(F32)


def block_amax(values, block, axis):
    """For each value, the greatest magnitude in its block."""
    size = np.abs(values)
    others = [i for i in range(size.ndim) if i != axis % size.ndim]
    shared = {"tensor": None, "row": axis, "head": (axis, *others[-1:])}
    if block in shared:
        return np.broadcast_to(size.max(shared[block], keepdims=True), size.shape)

    rows, columns = map(int, block.split("x"))
    for along, side in [(axis, columns), *[(other, rows) for other in others[-1:]]]:
        peaks = np.maximum.reduceat(size, np.arange(0, size.shape[along], side), along)
        size = peaks.take(np.arange(size.shape[along]) // side, along)
    return size


def scaled_amax(name):
    return F32(
        (INTEGERS[name] - lowest_integer(name)) / 2 if name in INTEGERS else FORMATS[name][3]
    )


def steps_for(amax, name, scale, mode, tensor_amax=None):
    top, least = scaled_amax(name), F32(2.0**-126)
    tensor_amax = amax.max() if tensor_amax is None else F32(tensor_amax)
    if scale == "e8m0":
        top = INTEGERS.get(name, top)
        mantissa_bits = top.bit_length() - 1 if name in INTEGERS else FORMATS[name][1]
        (m, e), (top_m, top_e) = np.frexp(amax.astype(np.float64)), np.frexp(float(top))
        bump = {
            "floor": False,
            "ceil": m > 0.5,
            "topbinade": m > top_m,
            "midmax": m >= (top_m + 1) / 2,
            "compressed": m >= 0.875,
            "option3": np.round(m * 2 ** (mantissa_bits + 1)) == 2 ** (mantissa_bits + 1),
        }[mode]
        return np.where(amax == 0, 1, 2.0 ** np.clip(e + bump - top_e, -127, 127)).astype(F32)

    step, outer = amax / top, np.maximum(tensor_amax / top / F32(448), least)
    if scale == "e4m3":
        step = np.maximum(round_to(step / outer, "e4m3"), F32(2.0**-9)) * outer
    elif scale != "f32":
        own = {"f16": "fp16", "bf16": "bf16"}[scale]
        step = np.maximum(round_to(step, own), F32(magnitudes(own)[1]))
    return np.where(amax == 0, F32(1), np.maximum(step, least))


def quantize(
    x, name, block="tensor", axis=-1, scale="f32", scalemode="floor", quotient="reciprocal", **rule
):
    """For finite values."""
    values, step = x.float().cpu().numpy(), F32(1)
    if block == "none" or scale == "e8m0" or (quotient == "multiply" and scale != "f32"):
        quotient = "reciprocal"
    if scale == "match":
        scale = {torch.float32: "f32", torch.bfloat16: "bf16", torch.float16: "f16"}[x.dtype]

    with np.errstate(all="ignore"):
        if block != "none":
            amax = block_amax(values, block, axis)
            step = steps_for(amax, name, scale, scalemode)

        scaled = values * (F32(1) / step) if quotient == "reciprocal" else values / step
        if quotient == "match" and x.dtype != torch.float32:
            scaled = round_to(scaled, "bf16" if x.dtype == torch.bfloat16 else "fp16")
        if quotient == "multiply":
            factor = np.where(
                amax == 0, F32(1), np.minimum(scaled_amax(name) / amax, F32(2.0**126))
            )
            scaled, step = values * factor, F32(1) / factor
        result = torch.from_numpy(round_to(scaled, name, **rule) * step)

    overflows = rule.get("overflow") == "ieee" and name not in INTEGERS
    limit = math.inf if overflows else torch.finfo(x.dtype).max
    return result.clamp(-limit, limit).to(x.dtype)


def random_view(rng, dtype, device):
    sizes = [1, 2, 3, 8, 16, 40, 64, 256]
    shape = [rng.choice(sizes if i == 0 else sizes[:5]) for i in range(rng.randint(0, 3))]
    length = rng.choice([5, 32, 130, 384, 512] if shape else [2056, 9001, 40960])
    shape.insert(rng.randint(0, len(shape)), length)
    x = torch.randn(shape) * torch.rand(shape).pow(4) * 10 ** rng.uniform(-4, 3)

    x = x.to(device, dtype).permute(rng.sample(range(x.dim()), x.dim()))
    change = rng.choice(["none", "none", "step", "shift", "half", "expand"])
    if change == "step":
        return x[..., ::2]
    if change == "shift" and x.size(-1) > 1:
        return x[..., 1:]
    if change == "half":
        return x.chunk(2, -1)[0]
    return x.expand(3, *x.shape) if change == "expand" else x


def random_settings(rng):
    side = 2 ** rng.randint(1, 8)
    block = rng.choice(["tensor", "none", "row", "head", f"1x{side}", f"{side}x{side}"])
    scales = ["f32", "f32", "f16", "bf16", "match", "e8m0", "e8m0"] + ["e4m3"] * (block != "head")
    return {
        "name": rng.choice([*FORMATS, *INTEGERS, "e4m3", "e4m3", "e5m2"]),
        "block": block,
        "scale": rng.choice(scales),
        "quotient": rng.choice(["reciprocal", "reciprocal", "divide", "match", "multiply"]),
        "scalemode": rng.choice(SCALE_MODES),
        "rounding": rng.choice([*ROUNDINGS, "even", "even", "even"]),
        "overflow": rng.choice(["saturate", "saturate", "ieee"]),
        "daz": rng.random() < 0.15,
    }


def spell(settings):
    text = "{name},block={block},scale={scale},scalemode={scalemode},round={rounding}"
    return (text + ",overflow={overflow},quotient={quotient}" + ",daz" * settings["daz"]).format(
        **settings
    )


def random_case(seed, device="cpu"):
    """Any tensor, recipe and axis, with noise, rotations and values that are not finite."""
    rng = random.Random(seed)
    torch.manual_seed(seed)
    x = random_view(rng, rng.choice([torch.float32, torch.bfloat16, torch.float16]), device)
    for special in rng.sample([math.nan, math.inf, -math.inf, -6e4, 6.5e4], rng.choice([0, 0, 3])):
        x[tuple(rng.randrange(size) for size in x.shape)] = special

    extras = ["round=stochastic", "icp", "icp", "icp_math=match", "icp_dtype=bf16", "seed=7"]
    extras += ["a.fit=search"]
    recipe = ",".join([spell(random_settings(rng)), *rng.sample(extras, rng.randint(0, 3))])
    return x, recipe, rng.randrange(x.dim())
