"""The smaller functions of fp8swap.triton, and its example. They need a GPU or the interpreter."""

import math
import re
import runpy

import pytest
import torch
import triton
import triton.language as tl
from tiles import DEVICE, positions

import fp8swap
import fp8swap.triton as lp
from fp8swap.triton import example
from reference import same_bits, same_numbers
from support import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, in the interpreter


@triton.jit
def ask_kernel(Out, LPCODE: tl.constexpr, TCODE: tl.constexpr):
    either, quant, icp = lp.needs_quant_or_icp(LPCODE, TCODE)
    tl.store(Out + 0, either)
    tl.store(Out + 1, quant)
    tl.store(Out + 2, icp)
    tl.store(Out + 3, lp.enabled(LPCODE))
    tl.store(Out + 4, lp.roundmode(LPCODE) == lp.RMODE_AWAY)
    tl.store(Out + 5, lp.scalemode(LPCODE) == lp.SMODE_MIDMAX)
    tl.store(Out + 6, lp.castmode(LPCODE) == lp.CMODE_ACTUAL)
    tl.store(Out + 7, lp.scale_type(LPCODE))
    if lp.needs_quant(LPCODE, TCODE):
        tl.store(Out + 8, lp.number_mbits(LPCODE, TCODE))
        tl.store(Out + 9, lp.number_ebits(LPCODE, TCODE))
        tl.store(Out + 10, lp.number_emax(LPCODE, TCODE))
        tl.store(Out + 11, lp.number_emin(LPCODE, TCODE))
        tl.store(Out + 12, lp.number_maxval(LPCODE, TCODE))


@pytest.mark.parametrize(
    ("index", "flags", "numbers"),
    [
        (lp.K_INDEX, [1, 1, 0], [3, 4, 7, -7, 240]),
        (lp.V_INDEX, [1, 0, 1], [0] * 5),
        (lp.DO_INDEX, [1, 1, 1], [3, 2, 2, 0, 7.5]),
        (lp.DS_INDEX, [0, 0, 0], [0] * 5),
    ],
    ids=["k", "v", "do", "ds"],
)
def test_a_kernel_reads_its_code(index, flags, numbers):
    modes = {"roundmode": "away", "scalemode": "midmax", "castmode": "actual"}
    config = lp.configuration(
        k_dtype="fp8n", do_dtype="e2m3", block_size=16, scale_dtype="e8m0", icp_pv=True, **modes
    )
    out = torch.zeros(13, device=DEVICE)
    ask_kernel[(1,)](out, config.code, index)
    assert out.tolist() == [*flags, 1, 1, 1, 1, 4, *numbers]


@triton.jit
def pieces_kernel(X, Out, N: tl.constexpr):
    at = tl.arange(0, N)
    x = tl.load(X + at)
    tl.store(Out + at, lp.get_exponent(x))
    tl.store(Out + N + at, lp.modify_exponent(x, 3))
    tl.store(Out + 2 * N + at, lp.modify_exponent(x, -1, replace=True))
    tl.store(Out + 3 * N + at, lp.round(x, lp.RMODE_ZERO))
    tl.store(Out + 4 * N + at, lp.round(x, lp.RMODE_AWAY))
    tl.store(Out + 5 * N + at, lp.round(x, lp.RMODE_EVEN, 0, 0))


def test_exponents_and_whole_numbers():
    x = torch.tensor([0.0, 0.5, -1.5, 2.5, -2.75, 2.0**23 + 1, 2.0**126, -math.inf])
    want = [
        [-127, -1, 0, 1, 1, 23, 126, 128],
        (x * 8).tolist(),
        [0, 0.5, -0.75, 0.625, -0.6875, 0.5 + 2.0**-24, 0.5, -math.inf],
        [0, 0, -1, 2, -3, *x[5:].tolist()],
        [0, 1, -2, 3, -3, *x[5:].tolist()],
        [0, 0, -2, 2, -3, *x[5:].tolist()],
    ]
    out = torch.empty(6, 8, device=DEVICE)
    pieces_kernel[(1,)](x.to(DEVICE), out, 8)
    assert out.tolist() == want


@triton.jit
def noisy_kernel(Out, seed, LPCODE: tl.constexpr):
    at, x = tl.arange(0, 4096), tl.full((4096,), -2.25, tl.float32)
    rmode = lp.roundmode(LPCODE)
    tl.store(Out + at, lp.round(x, rmode, seed, 0))
    tl.store(Out + 4096 + at, lp.round(x, rmode, seed, at + 1))
    tl.store(Out + 8192 + at, lp.quantize_float(x, 1.0, LPCODE, lp.Q_INDEX, seed, 0))
    tl.store(Out + 12288 + at, lp.quantize_float(x, 1.0, LPCODE, lp.K_INDEX, seed, 0))


def test_stochastic_rounding_is_unbiased_and_each_tensor_has_its_own_noise():
    out = torch.empty(4, 4096, device=DEVICE)
    noisy_kernel[(1,)](out, 7, lp.configuration("e2m1,block=1x32,round=stochastic").code)
    plain, shifted, q, k = out.cpu()

    assert out.unique().tolist() == [-3, -2]
    assert (out.mean(1) + 2.25).abs().max() < 0.03
    assert torch.equal(plain[1:], shifted[:-1])
    assert abs(torch.corrcoef(torch.stack([q, k]))[0, 1]) < 0.06


@triton.jit
def by_hand_kernel(X, Out, Exponent, LPCODE: tl.constexpr):
    x = tl.load(X + positions(16, 16))
    if lp.scale_is_exponent(LPCODE):
        scale = lp.get_shared_exponent(x, LPCODE, lp.K_INDEX)
        tl.store(Exponent, scale)
    else:
        scale = 1 << tl.arange(0, 16)[:, None]
    tl.store(Out + positions(16, 16), lp.quantize_float(x, scale, LPCODE, lp.K_INDEX, 0, 0))


def test_a_cast_under_a_given_scale():
    x, exponent = torch.randn(16, 16, device=DEVICE), torch.zeros(1, device=DEVICE)
    x[0, 0], out = 40.0, torch.empty_like(x)

    config = lp.configuration("e2m3,block=16x16,scale=e8m0,scalemode=ceil")
    by_hand_kernel[(1,)](x, out, exponent, config.code)
    assert exponent.item() == 6
    assert same_bits(out, fp8swap.quantize(x.cpu(), config.code))

    by_hand_kernel[(1,)](x, out, exponent, lp.configuration("e4m3,block=16x16").code)
    rows = 2.0 ** torch.arange(16)[:, None]
    assert same_numbers(out, fp8swap.quantize(x.cpu() * rows, "e4m3,block=none") / rows)


@triton.jit
def rotate_kernel(X, Imatrix, Out, TRANS: tl.constexpr):
    at = positions(32, 32)
    tl.store(Out + at, lp.apply_incoherence(tl.load(X + at), tl.load(Imatrix + at), TRANS, True))


@pytest.mark.parametrize("trans", [False, True])
def test_either_factor_is_rotated_along_the_summed_dimension(trans):
    x, out = torch.randn(2, 32, 32, device=DEVICE)
    config = lp.configuration("all_float32_e4m3fn_icp_32x32")
    rotate_kernel[(1,)](x, config.get_incoherence_matrix(seed=3, device=DEVICE), out, trans)
    torch.testing.assert_close(out, fp8swap.hadamard(x, axis=0 if trans else 1, seed=3))


@pytest.mark.parametrize(
    ("source", "keys"),
    [
        (0, {}),
        ("all_float32_e4m3fn_32x32", {"k_dtype": "none", "castmode": "actual"}),
        ("all_float32_e4m3fn_8x8_FEA", {}),
        ("all_float32_e4m3fn_icp32_32x32_FAA", {"k_dtype": "e5m2"}),
        ("split_match_e4m3fnuz_e5m2fnuz_icpqk_16x16_FEV", {}),
        ("e2m1,block=32x32,scale=e8m0", {"castmode": "actual"}),
    ],
)
def test_the_example_computes_what_the_recipe_does(source, keys):
    config = lp.configuration(source, **keys)
    side = max(config.block_size[1], 8)
    q, k = torch.randn(2, side + 3, 2 * side)
    got = example.scores(q.to(DEVICE), k.to(DEVICE), config).cpu()

    want = fp8swap.matmul(q, k.T, config.recipe)
    assert (got - want).norm() < 1e-3 * want.norm()  # the rounding itself loses over 2e-2


def test_the_manuals_kernel_is_near_the_exact_product(tmp_path):
    (source,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/triton.md").read_text(), re.DOTALL)
    (tmp_path / "manual.py").write_text(source)  # Triton reads a kernel from its file
    names = runpy.run_path(str(tmp_path / "manual.py"))

    exact = names["q"] @ names["k"].T
    assert 0.02 < (names["out"] - exact).norm() / exact.norm() < 0.05


def test_the_example_shows_what_its_flags_cost(monkeypatch, capsys):
    def error(flags):
        return example.main(f"--input_size 64 64 --outlier_range 8 {flags}".split())

    narrow = "--q_dtype e2m3 --k_dtype e2m3"
    assert error("--code 0") < 1e-5 < error("") < error("--roundmode stochastic") < 0.1
    assert error(f"{narrow} --icp_qk") < 0.8 * error(narrow)

    monkeypatch.setenv("TC_SHORTCUT", "all_float32_e4m3fn_32x32_FAA")
    error("")
    assert "block=32x32,round=away, actual casts" in capsys.readouterr().out
