"""Gradients under `grad=` and incoherence processing."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import fp8swap
from fp8swap import quantize, swap
from fp8swap.worker.demo import model, training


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


def test_the_demo_trains_under_hybrid_nearly_as_well(patched_demo):
    def perplexity(module):
        rows, held_out, _ = training.passages()
        network = training.train(module.Model, rows, steps=300)
        with torch.no_grad():
            return training.losses(network(held_out[:, :-1]), held_out).mean().exp()

    plain, hybrid = perplexity(model), perplexity(patched_demo("hybrid"))
    assert plain != hybrid
    assert hybrid < 1.05 * plain
