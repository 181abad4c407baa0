"""Gradients under `grad=` and incoherence processing."""

import pytest
import scipy.linalg
import torch
from torch import nn
from torch.nn import functional as F

import fp8swap
import reference
from fp8swap import quantize, swap
from fp8swap._emu.recipe import parse


def gradients(function, *tensors, seed=1):
    leaves = [x.detach().requires_grad_() for x in tensors]
    out = function(*leaves)
    gradient = torch.randn(out.shape, generator=torch.Generator().manual_seed(seed)).to(out)
    return out, gradient, torch.autograd.grad(out, leaves, gradient)


def test_each_backward_product_casts_along_its_own_sum(device):
    def cast(x, name, axis):
        return quantize(x, f"{name},block=row", axis=axis)

    x, weight = torch.randn(6, 16, device=device), torch.randn(4, 16, device=device)
    out, dy, (dx, dw) = gradients(swap(F.linear, "rowwise,grad=e5m2"), x, weight)
    torch.testing.assert_close(out, cast(x, "e4m3", 1) @ cast(weight, "e4m3", 1).T)
    torch.testing.assert_close(dx, cast(dy, "e5m2", 1) @ cast(weight, "e4m3", 0))
    torch.testing.assert_close(dw, cast(dy, "e5m2", 0).T @ cast(x, "e4m3", 0))


def three_products(recipe, device, compiles=False):
    x, weight = (
        torch.randn(256, 256, device=device) * torch.randn(256, 1, device=device).exp()
        for _ in "xw"
    )
    layer = swap(F.linear, recipe)
    out, dy, (dx, dw) = gradients(
        torch.compile(layer, backend="aot_eager", fullgraph=True) if compiles else layer, x, weight
    )
    return [each.detach().cpu() for each in (x, weight, dy, out, dx, dw)]


def assert_near(got, want):
    assert (got - want).norm() < 1e-5 * want.norm()


POWERS_OF_TWO = {"scale": "e8m0", "scalemode": "topbinade"}
PRESETS = {
    "te-current": [
        ("e4m3", "tensor"),
        ("e4m3", "tensor"),
        ("e5m2", "tensor"),
        {"quotient": "multiply"},
    ],
    "te-block": [("e4m3", "1x128"), ("e4m3", "128x128"), ("e4m3", "1x128"), POWERS_OF_TWO],
    "te-mxfp8": [("e4m3", "1x32")] * 3 + [POWERS_OF_TWO],
}


@pytest.mark.parametrize("preset", PRESETS)
def test_transformer_engines_presets_follow_its_table(preset, device):
    def cast(x, kind, axis):
        return reference.quantize(x, *kind, axis=axis, **settings)

    for_x, for_w, for_g, settings = PRESETS[preset]
    x, w, dy, out, dx, dw = three_products(preset, device)
    assert_near(out, cast(x, for_x, 1) @ cast(w, for_w, 1).T)
    assert_near(dx, cast(dy, for_g, 1) @ cast(w, for_w, 0))
    assert_near(dw, cast(dy, for_g, 0).T @ cast(x, for_x, 0))


@pytest.mark.parametrize("compiles", [False, True])
def test_nvfp4_rotates_the_weight_gradient_alone_with_nvidias_signs(device, compiles):
    def cast(x, block="1x16"):
        return reference.quantize(x.contiguous(), "e2m1", block, scale="e4m3")

    signs = torch.tensor([1.0 if sign == "+" else -1.0 for sign in "+++-+------+-+--"])
    rotation = torch.block_diag(
        *[signs[:, None] * torch.tensor(scipy.linalg.hadamard(16)) / 4] * 16
    )
    x, w, dy, out, dx, dw = three_products("te-nvfp4,grad.round=even", device, compiles)
    assert_near(out, cast(x) @ cast(w, "16x16").T)
    assert_near(dx, cast(dy) @ cast(w, "16x16"))

    # The rotation sums in another order, which tips a few values over a boundary.
    want = cast(dy.T @ rotation) @ cast(x.T @ rotation).T
    assert (dw - want).norm() < 2e-3 * want.norm() < (dw - dy.T @ x).norm() / 20


def test_nvfp4s_gradients_are_right_on_average():
    x, w = torch.randn(64, 32), torch.randn(32, 32)
    draws = [gradients(swap(F.linear, "te-nvfp4,a=none,b=none"), x, w) for _ in range(200)]
    dy = draws[0][1]
    for place, want in enumerate([dy @ w, dy.T @ x]):
        errors = torch.stack([each[2][place] for each in draws]) - want
        assert errors.mean(0).norm() < 0.2 * errors[0].norm()


@pytest.mark.parametrize("recipe", ["e4m3", "e4m3,grad=e5m2", "te-hybrid"])
def test_one_backward_product_can_stay_in_high_precision(recipe, device):
    def run(more):
        torch.manual_seed(0)
        fp8swap.rewind()
        return three_products(recipe + more, device)

    x, w, dy, out, dx, dw = run("")
    *_, same_out, same_dx, exact_dw = run(",wgrad=none")
    *_, exact_dx, same_dw = run(",dgrad=none")
    for got, want in [
        (same_out, out),
        (same_dx, dx),
        (same_dw, dw),
        (exact_dw, dy.T @ x),
        (exact_dx, dy @ w),
    ]:
        assert_near(got, want)
    assert (dw - exact_dw).norm() > 0.01 * dw.norm()


def test_a_product_of_its_own_takes_the_layers_delayed_scales():
    def steps(recipe):
        torch.manual_seed(0)
        layer, found = swap(nn.Linear, recipe)(16, 16), []
        for size in (1, 3, 9, 1):
            layer.zero_grad()
            (layer(torch.randn(8, 16) * size) * torch.randn(8, 16) * size).sum().backward()
            found.append(layer.weight.grad)
        return torch.stack(found)

    assert torch.equal(steps("te-hybrid,wgrad.daz"), steps("te-hybrid,wgrad.daz,dgrad=none"))
    want = steps("te-hybrid")
    assert (steps("te-hybrid,wgrad.daz") - want).norm() < 0.01 * want.norm()


@pytest.mark.parametrize(
    ("typed", "canonical"),
    [
        ("e4m3,grad=e4m3,wgrad=e4m3,dgrad.block=tensor", "e4m3,grad=e4m3"),
        ("wgrad=none,E4M3", "e4m3,wgrad=none"),
        ("ao-rowwise,wgrad.a=none,wgrad.grad=none,dgrad.b.block=tensor", "ao-rowwise-hp"),
        ("none,block=row,wgrad=e4m3", "none,wgrad=e4m3,wgrad.block=row"),
        ("e4m3,grad=e5m2,icp=qk,dgrad.icp=none", "e4m3,grad=e5m2,icp=qk,dgrad.icp=none"),
        ("rowwise,wgrad=fp16", "e4m3,block=row,wgrad=fp16"),
    ],
)
def test_recipes_that_do_the_same_are_spelled_the_same(typed, canonical):
    assert parse(typed).canonical == parse(canonical).canonical == canonical
    own = [
        {role: each.canonical for role, each in parse(text).backward.items()}
        for text in (typed, canonical)
    ]
    assert own[0] == own[1]


@pytest.mark.parametrize(
    ("recipe", "advice"),
    [
        ("e4m3,wgrad", "wgrad=none"),
        ("e4m3,wgard=none", "Did you mean 'wgrad'"),
        ("e4m3,dgrad.a=e5m2", "multiplies grad and b"),
        ("e4m3,wgrad.a.icp", "Write wgrad.icp"),
        ("te-hybrid,wgrad.icp", "wgrad.amax=dynamic"),
        ("e4m3,grad=e5m2,accum=hopper,wgrad.a=none", "multiplies FP8 codes"),
    ],
)
def test_a_bad_setting_of_a_product_says_what_to_write(recipe, advice):
    with pytest.raises(ValueError, match=advice):
        parse(recipe)


def test_a_gradient_penalty_has_a_gradient():
    def penalty(product, x):
        (dx,) = torch.autograd.grad(product(x, weight).square().sum(), x, create_graph=True)
        return dx.square().sum()

    x, weight = torch.randn(6, 16, requires_grad=True), torch.randn(4, 16)
    got, want = (
        torch.autograd.grad(penalty(product, x), x)[0]
        for product in (swap(F.linear, "tf32,grad=tf32"), F.linear)
    )
    assert (got - want).norm() < 0.01 * want.norm()


def test_a_gradient_that_is_zeros_without_memory(device):
    x = torch.randn(4, 4, device=device, requires_grad=True)
    fp8swap.matmul(x, x, "e4m3,grad=e5m2").sgn().sum().backward()
    assert torch.equal(x.grad, torch.zeros_like(x))


FORMS = {
    "broadcast": (torch.matmul, [(2, 1, 4, 8), (3, 8, 16)]),
    "vector": (torch.matmul, [(3, 4, 8), (8,)]),
    "dot": (torch.matmul, [(8,), (8,)]),
    "linear": (F.linear, [(2, 4, 8), (16, 8)]),
    "convolution": (F.conv2d, [(2, 8, 5, 5), (4, 8, 3, 3)]),
    "einsum": (torch.einsum, [(4, 8, 2), (2, 8, 4)]),
}


def call(function):
    return lambda *x: function("ijk,kjl->il", *x) if "einsum" in repr(function) else function(*x)


@pytest.mark.parametrize("form", FORMS)
def test_the_gradient_of_every_form_is_cast(form):
    function, shapes = FORMS[form]
    tensors = [torch.randn(shape) for shape in shapes]
    _, dy, got = gradients(call(swap(function, "e4m3,grad=e2m1")), *tensors)

    leaves = [quantize(x).requires_grad_() for x in tensors]
    want = torch.autograd.grad(call(function)(*leaves), leaves, quantize(dy, "e2m1"))
    torch.testing.assert_close(got, want)


@pytest.mark.parametrize("recipe", ["none,icp", "icp,grad=tf32", "b=tf32,icp,block=1x4"])
@pytest.mark.parametrize("form", FORMS)
def test_rotation_alone_changes_products_only_by_rounding(form, recipe):
    function, shapes = FORMS[form]
    tensors = [torch.randn(shape) for shape in shapes]
    got, want = (gradients(call(f), *tensors) for f in (swap(function, recipe), function))
    torch.testing.assert_close(got, want, rtol=0, atol=1e-5 if recipe == "none,icp" else 2e-2)


def test_rotation_tames_outliers():
    a, b = torch.randn(2, 64, 256)
    a[:, ::64] *= 50
    errors = [(fp8swap.matmul(a, b.T, r) - a @ b.T).norm() for r in ("e2m3", "e2m3,icp")]
    assert errors[1] < errors[0] / 1.5


def test_training_compiles_and_runs_under_autocast():
    layer, x = swap(nn.Linear, "rowwise,grad=e5m2,icp")(8, 8), torch.randn(4, 8)
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(gradients(compiled, x), gradients(layer, x))
    with torch.autocast("cpu"):
        out, _, (dx,) = gradients(layer, x)
    assert (out.dtype, dx.dtype) == (torch.bfloat16, torch.float32)
