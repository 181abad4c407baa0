"""Single values, against ml_dtypes and the reference, and answers that others have got wrong."""

import math

import ml_dtypes
import numpy as np
import pytest
import torch

import fp8swap
import reference
from reference import FORMATS, ROUNDINGS, bits, every_value, same_bits, same_numbers

ORACLES = {
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "e4m3ieee": ml_dtypes.float8_e4m3,
    "e3m2": ml_dtypes.float6_e3m2fn,
    "e2m3": ml_dtypes.float6_e2m3fn,
    "e2m1": ml_dtypes.float4_e2m1fn,
    "bf16": ml_dtypes.bfloat16,
    "fp16": np.float16,
}


def oracle(x, name, saturate=True):
    top, values = float(ml_dtypes.finfo(ORACLES[name]).max), x.float().numpy()
    with np.errstate(all="ignore"):
        return (np.clip(values, -top, top) if saturate else values).astype(ORACLES[name])


def around_every_tie(name):
    table = reference.magnitudes(name)
    with np.errstate(over="ignore"):
        centres = np.concatenate([table, (table[1:] + table[:-1]) / 2]).astype(np.float32)
    near = bits(torch.from_numpy(centres))[:, None] + torch.arange(-2, 3, dtype=torch.int32)
    x = near.flatten().view(torch.float32)
    return torch.cat([x, -x])[x.isfinite().repeat(2)]


@pytest.mark.parametrize("overflow", ["saturate", "ieee"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("name", ORACLES)
def test_every_16_bit_input_equals_ml_dtypes(name, dtype, overflow, device):
    x = every_value(dtype)
    finite = x.isfinite()
    got = fp8swap.quantize(x.to(device), f"{name},block=none,overflow={overflow}").cpu()
    want = torch.from_numpy(oracle(x, name, overflow == "saturate").astype(np.float32))
    if overflow == "saturate":
        want = want.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max)

    assert same_numbers(got[finite], want.to(dtype)[finite])
    assert same_bits(got[~finite], x[~finite])


@pytest.mark.parametrize("name", ORACLES)
def test_f32_around_every_tie_has_ml_dtypes_values_and_codes(name, device):
    x, recipe = around_every_tie(name), f"{name},block=none"
    want = oracle(x, name)
    codes, scales = fp8swap.encode(x.to(device), recipe)

    assert same_bits(fp8swap.quantize(x.to(device), recipe), torch.tensor(want.astype(np.float32)))
    assert codes.cpu().numpy().tobytes() == want.tobytes()
    assert scales == 1


@pytest.mark.parametrize("name", ORACLES)
def test_every_code_decodes_as_in_ml_dtypes(name, device):
    width = fp8swap.finfo(name).bits
    codes = every_value(torch.int16) if width == 16 else torch.arange(2**width).to(torch.uint8)
    with np.errstate(invalid="ignore"):
        want = torch.tensor(codes.numpy().view(ORACLES[name]).astype(np.float32))
    assert same_numbers(fp8swap.decode(codes.to(device), torch.ones(()), name), want)


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("name", FORMATS)
def test_every_rounding_of_every_format(name, rounding):
    x = around_every_tie(name)
    for overflow, daz in [("saturate", False), ("ieee", True)]:
        recipe = f"{name},block=none,round={rounding},overflow={overflow}" + ",daz" * daz
        want = reference.round_to(x.numpy(), name, rounding, overflow, daz)
        assert same_numbers(fp8swap.quantize(x, recipe), torch.from_numpy(want))


@pytest.mark.parametrize(("name", "top"), reference.INTEGERS.items())
def test_integers_round_and_are_coded_in_twos_complement(name, top, device):
    x = torch.arange(-4 * top - 20, 4 * top + 20) / 4
    for rounding in ROUNDINGS[:: 1 if device == "cpu" else len(ROUNDINGS)]:
        recipe = f"{name},block=none,round={rounding}"
        want = torch.from_numpy(reference.round_to(x.numpy(), name, rounding))
        codes, scales = fp8swap.encode(x.to(device), recipe)

        assert (want.min(), want.max()) == (reference.lowest_integer(name), top)
        assert same_bits(fp8swap.quantize(x.to(device), recipe), want)
        assert codes.tolist() == (want.int() & 2 * top + 1).tolist()
        assert same_bits(fp8swap.decode(codes, scales, recipe), want)


@pytest.mark.parametrize(
    ("recipe", "spoilt"),
    [("mxfp4", 32), ("int8,block=row", 300), ("e3m2", 600), ("int4,block=none", 600), ("mxfp8", 1)],
)
def test_a_nan_survives_encoding(recipe, spoilt, device):
    x = torch.randn(2, 300, device=device)
    x[1, 40] = math.nan
    got = fp8swap.decode(*fp8swap.encode(x, recipe), recipe)
    kept = ~got.isnan()

    assert got[1, 40].isnan() and got.isnan().sum() == spoilt
    assert same_bits(got[kept], fp8swap.quantize(x, recipe)[kept])


@pytest.mark.parametrize(("name", "bits"), [("int8", 8), ("int4", 4)])
def test_the_properties_of_integer_formats(name, bits):
    found, half = fp8swap.finfo(name), 2 ** (bits - 1)
    assert (found.bits, found.min, found.max, found.emax) == (bits, -half, half - 1, bits - 2)
    assert (found.eps, found.emin, found.least_normal, found.least_subnormal) == (1, 0, 1, 1)
    assert not (found.has_negative_zero or found.has_nan or found.has_infinity)


def test_the_properties_of_formats():
    assert [found.name for found in fp8swap.formats()] == [*FORMATS, *reference.INTEGERS]
    for name, (exponent_bits, mantissa_bits, bias, top, beyond, minus_zero) in FORMATS.items():
        found = fp8swap.finfo(name)
        assert (found.exponent_bits, found.mantissa_bits) == (exponent_bits, mantissa_bits)
        assert (found.bias, found.max, found.has_negative_zero) == (bias, top, minus_zero)
        assert found.least_subnormal == reference.magnitudes(name)[1]
        assert (found.has_infinity, found.has_nan) == (beyond == math.inf, beyond != top)

    found = fp8swap.finfo(torch.float8_e4m3fn)
    assert (found.emin, found.emax, found.eps, found.midmax) == (-6, 8, 0.125, 480)
    with pytest.raises(ValueError, match="Did you mean 'e5m2'"):
        fp8swap.finfo("e5n2")


@pytest.mark.parametrize(
    ("values", "recipe", "want"),
    [
        *[([0.0, 0.0], r, [0.0, 0.0]) for r in ("e4m3", "rowwise", "mxfp8", "nvfp4", "fa3")],
        ([0.0, 0.0], "e4m3,scale=f16", [0.0, 0.0]),
        ([464.0, 470.0], "e4m3,block=none", [448.0, 448.0]),
        ([464.0, 470.0], "e4m3,block=none,overflow=ieee", [448.0, math.nan]),
        ([4.5, 5.5], "e5m2,block=none", [4.0, 6.0]),
        ([500.0, 1.0], "mxfp8", [448.0, 1.0]),
        ([448.0, math.inf, math.nan, 1.0], "e4m3", [448.0, math.inf, math.nan, 1.0]),
        ([0.0, -math.inf, math.nan, 0.0], "e4m3,icp", [0.0, -math.inf, math.nan, 0.0]),
    ],
)
def test_right_answers(values, recipe, want, device):
    got = fp8swap.quantize(torch.tensor(values, device=device), recipe).cpu()
    torch.testing.assert_close(got, torch.tensor(want), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("name", ["e4m3fnuz", "e5m2fnuz"])
def test_code_0x80_of_a_fnuz_format_is_nan(name):
    assert fp8swap.decode(torch.tensor([0x80], dtype=torch.uint8), torch.ones(()), name).isnan()
    assert fp8swap.encode(torch.tensor([math.nan, -0.0]), name)[0].tolist() == [0x80, 0]


@pytest.mark.parametrize(
    ("recipe", "want"),
    [
        ("e5m2", [0x7B, 0xFB]),
        ("e5m2,overflow=ieee", [0x7C, 0xFC]),
        ("e4m3,overflow=ieee", [0x7F] * 2),
    ],
)
def test_encoded_infinities_follow_the_overflow_rule(recipe, want, device):
    x = torch.tensor([math.inf, -math.inf], device=device)
    assert fp8swap.encode(x, recipe)[0].tolist() == want


@pytest.mark.parametrize(
    ("mode", "last"),
    [
        ("ceil", 256),
        ("topbinade", 448),
        ("midmax", 479),
        ("option3", 495),
        ("rceil", 448),
        ("compressed", 447),
        ("floor", 511),
    ],
)
def test_where_each_scale_mode_bumps(mode, last):
    x = torch.tensor([[last], [last + 1.0]])
    assert fp8swap.encode(x, f"mxfp8,scalemode={mode}")[1].tolist() == [[1], [2]]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("name", FORMATS)
def test_the_ends_of_a_dtype_stay_finite(name, dtype):
    scales = ["f32", "f16", "bf16", "e4m3", "e8m0", "e8m0,scalemode=ceil", "f32,icp"]
    for extreme in (torch.finfo(dtype).max, torch.finfo(dtype).tiny, 1e-37):
        x = torch.tensor([extreme, 0.0, -extreme, extreme], dtype=dtype)
        for scale in scales:
            assert fp8swap.quantize(x, f"{name},block=tensor,scale={scale}").isfinite().all(), scale


STOCHASTIC = "e4m3,block=none,round=stochastic"


@pytest.mark.parametrize(
    ("value", "low", "high"), [(1.03125, 1, 1.125), (-3.2, -3.25, -3), (2.0**-12, 0, 2.0**-9)]
)
def test_stochastic_rounding_is_unbiased(value, low, high, device):
    got = fp8swap.quantize(torch.full((1 << 20,), value, device=device), STOCHASTIC)
    assert got.unique().tolist() == [low, high]
    assert abs((got == high).double().mean() - (value - low) / (high - low)) < 2e-3


def test_stochastic_noise_is_unrelated_between_neighbours_and_calls():
    x = torch.full((1024, 1024), 1.0625)
    first, second = ((fp8swap.quantize(x, STOCHASTIC) - x) * 16 for _ in range(2))
    for other in (second, first.roll(1, 0), first.roll(1, 1), first.roll(32, 1), second.roll(1, 1)):
        assert abs((first * other).mean()) < 5e-3


def test_stochastic_rounding_repeats_from_its_seed_at_any_thread_count():
    x, threads, runs = torch.randn(2000, 1100), torch.get_num_threads(), []
    for count, seed in [(1, 5), (4, 5), (4, 6)]:
        fp8swap.rewind()
        torch.set_num_threads(count)
        runs.append(
            torch.stack([fp8swap.quantize(x, f"{STOCHASTIC},seed={seed}") for _ in range(2)])
        )
    torch.set_num_threads(threads)

    assert torch.equal(runs[0], runs[1])
    assert not torch.equal(runs[0], runs[2])
