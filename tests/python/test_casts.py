"""The casts against ml_dtypes, and against answers that other FP8 libraries have got wrong."""

import math
import random

import ml_dtypes
import numpy as np
import pytest
import torch

import fp8swap
from fp8swap import _native
from fp8swap._cast import DTYPES, cast
from fp8swap._native import Role

ORACLES = {
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "e4m3ieee": ml_dtypes.float8_e4m3,
    "e3m2": ml_dtypes.float6_e3m2fn,
    "e2m3": ml_dtypes.float6_e2m3fn,
    "e2m1": ml_dtypes.float4_e2m1fn,
}


def bits(x):
    return x.cpu().contiguous().view(torch.int32 if x.dtype == torch.float32 else torch.int16)


def every_value(dtype):
    return torch.arange(-32768, 32768, dtype=torch.int32).to(torch.int16).view(dtype)


def oracle_round(values, name, saturate=True):
    top = float(ml_dtypes.finfo(ORACLES[name]).max)
    with np.errstate(all="ignore"):
        clipped = np.clip(values, -top, top) if saturate else values
        return clipped.astype(ORACLES[name]).astype(np.float32)


def oracle_scaled(x, name, axis):
    """The definition in docs/recipes.md, in NumPy. An axis of None is one scale for all."""
    values = x.float().cpu().numpy()
    amax = np.abs(values).max(axis=axis, keepdims=True)
    top = np.float32(ml_dtypes.finfo(ORACLES[name]).max)
    step = np.where(amax == 0, np.float32(1), np.maximum(amax / top, np.float32(2.0**-126)))
    return torch.from_numpy(oracle_round(values * (np.float32(1) / step), name) * step).to(x.dtype)


@pytest.mark.parametrize("overflow", ["saturate", "ieee"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("name", ORACLES)
def test_every_16_bit_input_equals_ml_dtypes(name, dtype, overflow, device):
    x = every_value(dtype)
    finite = x.isfinite()
    got = fp8swap.quantize(x.to(device), f"{name},block=none,overflow={overflow}").cpu()
    want = torch.from_numpy(oracle_round(x.float().numpy(), name, overflow == "saturate")).to(dtype)

    assert torch.equal(got[finite].isnan(), want[finite].isnan())
    numbers = finite & ~want.isnan()
    assert torch.equal(bits(got[numbers]), bits(want[numbers]))
    assert torch.equal(bits(got[~finite]), bits(x[~finite]))


@pytest.mark.parametrize("name", ORACLES)
def test_f32_around_every_tie_equals_ml_dtypes(name, device):
    centres = bits(every_value(torch.bfloat16).float())
    x = (centres[:, None] + torch.arange(-3, 4, dtype=torch.int32)).flatten().view(torch.float32)
    x = x[x.isfinite()]
    got = fp8swap.quantize(x.to(device), f"{name},block=none")
    assert torch.equal(bits(got), bits(torch.from_numpy(oracle_round(x.numpy(), name))))


def random_view(rng, dtype, device):
    sizes = [1, 2, 3, 8, 16, 40, 64]
    shape = [rng.choice(sizes) for _ in range(rng.randint(0, 3))]
    shape.insert(
        rng.randint(0, len(shape)), rng.choice([5, 32, 130] if shape[1:] else [2056, 9001])
    )
    x = (torch.randn(shape) * 10 ** rng.uniform(-4, 3)).to(device, dtype)

    x = x.permute(rng.sample(range(x.dim()), x.dim()))
    change = rng.choice(["none", "step", "shift", "half", "expand"])
    if change == "step":
        return x[..., ::2]
    if change == "shift" and x.size(-1) > 1:
        return x[..., 1:]
    if change == "half":
        return x.chunk(2, -1)[0]
    return x.expand(3, *x.shape) if change == "expand" else x


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("block", ["tensor", "row"])
def test_scaled_casts_of_any_view_follow_the_definition(block, dtype, device):
    rng = random.Random(1)
    for _ in range(120):
        x, name = random_view(rng, dtype, device), rng.choice(["e4m3", "e5m2"])
        axis = rng.randrange(x.dim())
        got = cast(x, f"{name},block={block}", Role.FACTOR_A, axis)
        want = oracle_scaled(x, name, axis if block == "row" else None)
        assert torch.equal(bits(got), bits(want)), (x.shape, x.stride(), axis, name)


@pytest.mark.parametrize(("block", "axis"), [("tensor", None), ("row", 1), ("row", 0)])
def test_tensors_large_enough_for_threads(block, axis, device):
    x = torch.randn(1100, 2100, device=device)
    got = cast(x, f"e4m3,block={block}", Role.FACTOR_A, axis or 0)
    assert torch.equal(bits(got), bits(oracle_scaled(x, "e4m3", axis)))


@pytest.mark.parametrize(
    ("values", "recipe", "want"),
    [
        ([0.0, 0.0], "e4m3", [0.0, 0.0]),
        ([0.0, 0.0], "rowwise", [0.0, 0.0]),
        ([464.0, 470.0], "e4m3,block=none", [448.0, 448.0]),
        ([464.0, 470.0], "e4m3,block=none,overflow=ieee", [448.0, math.nan]),
        ([4.5, 5.5], "e5m2,block=none", [4.0, 6.0]),
        ([31.0, 2.0**-6, 1.03125], "e3m4,block=none", [30.0, 2.0**-6, 1.0]),
        ([448.0, math.inf, math.nan, 1.0], "e4m3", [448.0, math.inf, math.nan, 1.0]),
    ],
)
def test_right_answers(values, recipe, want, device):
    got = fp8swap.quantize(torch.tensor(values, device=device), recipe).cpu()
    torch.testing.assert_close(got, torch.tensor(want), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", [*ORACLES, "e3m4"])
def test_the_ends_of_a_dtype_stay_finite(name, dtype, device):
    for extreme in (torch.finfo(dtype).max, torch.finfo(dtype).tiny, 1e-37):
        x = torch.tensor([extreme, 0.0], dtype=dtype, device=device)
        assert fp8swap.quantize(x, name).isfinite().all()


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (0, 3), (1,) * 9 + (4,)])
@pytest.mark.parametrize("recipe", ["e4m3", "rowwise"])
def test_odd_shapes(shape, recipe, device):
    x = torch.full(shape, 448.0, device=device)
    assert torch.equal(fp8swap.quantize(x, recipe), x)


def test_a_typo_gets_the_nearest_word():
    with pytest.raises(ValueError, match="Did you mean 'row'"):
        fp8swap.quantize(torch.ones(2), "e4m3,block=rwo")


@pytest.mark.parametrize("architecture", [75, 90])
@pytest.mark.parametrize("dtype", DTYPES.values())
def test_every_kernel_compiles(dtype, architecture):
    if _native.library().fp8emu_nvrtc_version() < 0:
        pytest.skip("needs NVRTC, which comes with PyTorch's CUDA wheels")

    layout = ((8, 8), (8, 1), (8, 1))
    for block, axis in [("none", 1), ("tensor", 1), ("row", 1), ("row", 0)]:
        recipe = _native.Recipe(f"e4m3,block={block}")
        planned = _native.Cast(recipe, Role.FACTOR_A, dtype, 0, axis, layout)
        planned.compile(architecture)

    with pytest.raises(RuntimeError, match="could not compile for sm_1"):
        planned.compile(1)


def test_a_tensor_filled_on_a_side_stream_is_cast_on_it(gpu):
    fp8swap.quantize(torch.ones(1 << 20, device=gpu), "e4m3")
    x = torch.zeros(1 << 20, device=gpu)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        got = fp8swap.quantize(x.fill_(448.0), "e4m3")
    torch.cuda.synchronize()
    assert (got == 448.0).all()


@pytest.mark.parametrize("recipe", ["e4m3", "rowwise"])
def test_more_than_two_to_the_31_elements(recipe, gpu):
    x = torch.ones(2**31 + 128, dtype=torch.bfloat16, device=gpu).view(-1, 128)
    assert (fp8swap.quantize(x, recipe) == 1).all()


def test_inside_a_cuda_graph(gpu):
    x = torch.randn(64, 64, device=gpu)
    fp8swap.quantize(x, "e4m3")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        got = fp8swap.quantize(x, "e4m3")
    x.normal_()
    graph.replay()
    assert torch.equal(got.cpu(), oracle_scaled(x, "e4m3", None))
