"""The operations that patches call."""

import copy
import functools
import io
import math
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn
from torch.autograd import forward_ad
from torch.nn import functional as F

import fp8swap
from fp8swap import quantize, swap
from support import COMPILES_STAND_INS


def rows(x):
    return quantize(x, "rowwise")


def columns(x):
    return rows(x.mT).mT


def close(got, want):
    torch.testing.assert_close(got, want, rtol=1e-5, atol=1e-5)


PRODUCTS = {
    "operator": lambda a, b, r: fp8swap.matmul(a, b, recipe=r),
    "augmented": lambda a, b, r: fp8swap.imatmul(a, b, recipe=r),
    "function": lambda a, b, r: swap(torch.matmul, r)(a, b),
    "keywords": lambda a, b, r: swap(torch.matmul, r)(other=b, input=a),
    "out": lambda a, b, r: swap(torch.mm, r)(a, b, out=a.new_empty(0)),
    "method": lambda a, b, r: swap(a.mm, r)(mat2=b),
    "target": lambda a, b, r: fp8swap.target(a, r).matmul(b),
    "target module": lambda a, b, r: fp8swap.target(torch, r).matmul(a, b),
    "bmm": lambda a, b, r: swap(torch.bmm, r)(a[None], b[None])[0],
    "addmm": lambda a, b, r: swap(torch.addmm, r)(a.new_zeros(1), a, b, alpha=2.0) / 2,
    "baddbmm": lambda a, b, r: swap(a.new_zeros(1).baddbmm, r)(a[None], batch2=b[None])[0],
    "linear": lambda a, b, r: swap(F.linear, r)(a, b.T),
    "einsum": lambda a, b, r: swap(torch.einsum, r)("ki, kj -> ij", a.T, b),
    "einsum implicit": lambda a, b, r: swap(torch.einsum, r)("...k,kj", [a, b]),
    "einsum sublists": lambda a, b, r: swap(torch.einsum, r)(a, [0, 1], b, [1, 2], [0, 2]),
}


@pytest.mark.parametrize("form", PRODUCTS)
def test_rows_run_along_the_summed_dimension(form, device):
    a, b = torch.randn(5, 7, device=device), torch.randn(7, 3, device=device)
    close(PRODUCTS[form](a, b, "rowwise"), rows(a) @ columns(b))


def test_each_factor_has_its_own_format():
    a, b = torch.randn(5, 7), torch.randn(7, 3)
    assert torch.equal(fp8swap.matmul(a, b, "a=none,b=e5m2"), a @ quantize(b, "e5m2"))
    assert torch.equal(fp8swap.matmul(a, b, "none"), a @ b)


def test_bias_and_result_are_not_rounded():
    bias, a, b = torch.randn(3), torch.randn(5, 7), torch.randn(7, 3)
    assert torch.equal(swap(torch.addmm)(bias, a, b), torch.addmm(bias, quantize(a), quantize(b)))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (1, 2),
        ("a", "b"),
        ([1], [2]),
        (np.float32([0.3, 1]), np.float32([0.7, 1])),
        (torch.arange(1000), torch.arange(1000)),
        (torch.rand(9), 1e-6),
        (torch.rand(9), torch.tensor(0.3)),
        (torch.rand(9), torch.arange(9)),
        (torch.rand(9).double(), torch.rand(9).double()),
    ],
)
def test_what_is_not_two_floating_tensors_passes_through(a, b):
    assert np.array_equal(fp8swap.add(a, b), a + b)


def test_other_callees_are_returned_as_they_are():
    class Unhashable(list):
        def __call__(self):
            pass

    for callee in (set().add, np.matmul, nn.ReLU, torch.ones(2).mul, Unhashable()):
        assert swap(callee) is callee


@pytest.mark.parametrize("fill", [-3.4e38, -1e9, -1e4, -math.inf])
def test_masks_come_through_an_add(fill, device):
    mask = torch.tensor([0.5, fill], device=device)
    assert torch.equal(fp8swap.add(torch.zeros_like(mask), mask), mask)


def test_the_mask_rule_can_be_turned_off():
    assert fp8swap.add(torch.zeros(2), torch.tensor([0.5, -1e9]), "e4m3,mask=none")[0] == 0


@pytest.mark.parametrize("recipe", ["e4m3", "a=e4m3,b=none"])
def test_in_place_adds_are_seen_by_aliases(recipe):
    x = torch.randn(4, 4)
    want = fp8swap.add(x, x, recipe)
    assert fp8swap.iadd(x, x, recipe) is x
    assert torch.equal(x, want)


def test_targets_update_items_and_attributes():
    holder, y = nn.Module(), torch.randn(4)
    holder.register_buffer("total", torch.randn(2, 4))
    holder.count, before = 1, holder.total.clone()

    fp8swap.target(holder.total)[0] += y
    fp8swap.target(holder).count += 1
    assert torch.equal(holder.total[0], quantize(before[0]) + quantize(y))
    assert torch.equal(holder.total[1], before[1])
    assert holder.count == 2

    holder.__doc__ = "Its own"
    fp8swap.target(holder).__doc__ += " text"
    assert holder.__doc__ == "Its own text"


def test_gradients_pass_straight_through(device):
    a = torch.randn(5, 7, device=device, requires_grad=True)
    b = torch.randn(7, 3, device=device, requires_grad=True)
    fp8swap.iadd(fp8swap.matmul(a, b), torch.ones(3, device=device)).sum().backward()
    close(a.grad, torch.ones(5, 3, device=device) @ quantize(b).T)
    close(b.grad, quantize(a).T @ torch.ones(5, 3, device=device))


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_function_transforms():
    x = torch.randn(3, 8)
    assert torch.equal(torch.func.jvp(quantize, (x,), (2 * x,))[1], 2 * x)
    assert torch.equal(torch.vmap(quantize)(x), rows(x))
    close(torch.func.grad(lambda t: quantize(t).square().sum())(x), 2 * quantize(x))


@pytest.mark.filterwarnings("ignore:There is a performance drop", "ignore::FutureWarning")
def test_derivatives_of_a_layer_whose_weight_is_not_transformed():
    layer, x = swap(nn.Linear)(8, 4), torch.randn(8)
    weight = quantize(layer.weight)
    close(torch.func.jacrev(layer)(x), weight)
    close(torch.func.jacfwd(layer)(x), weight)

    with torch.no_grad(), forward_ad.dual_level():
        close(forward_ad.unpack_dual(layer(forward_ad.make_dual(x, x))).tangent, weight @ x)


def test_a_tensor_whose_memory_was_freed_is_refused():
    x = torch.ones(4, 4)
    x.untyped_storage().resize_(0)
    with pytest.raises(RuntimeError, match="has no memory"):
        quantize(x)


@pytest.mark.parametrize("recipe", ["e4m3", "e4m3,accum=hopper"])
def test_out_dtype_is_followed(recipe, gpu):
    if not hasattr(torch.ops.aten.mm, "dtype"):
        pytest.skip("needs PyTorch 2.8")
    x = torch.ones(32, 32, dtype=torch.bfloat16, device=gpu)
    close(swap(torch.mm, recipe)(x, x, out_dtype=torch.float32), x.float() * 32)


LAYERS = [
    (nn.Linear, (6, 4), (2, 6)),
    (nn.Conv1d, (3, 4, 3), (2, 3, 8)),
    (functools.partial(nn.Conv2d, padding=1, padding_mode="reflect"), (3, 4, 3), (3, 8, 8)),
    (nn.Conv3d, (3, 4, 2), (2, 3, 4, 4, 4)),
]


@pytest.mark.parametrize(("kind", "sizes", "shape"), LAYERS)
def test_layers_round_their_input_and_weight(kind, sizes, shape, device):
    layer, plain = swap(kind, "e5m2")(*sizes).to(device), kind(*sizes).to(device)
    plain.load_state_dict({"weight": quantize(layer.weight, "e5m2"), "bias": layer.bias})
    x = torch.randn(shape, device=device)
    assert torch.equal(layer(x), plain(quantize(x, "e5m2")))
    assert isinstance(layer, type(plain))
    assert type(layer).__name__ == type(plain).__name__


@pytest.mark.parametrize(("kind", "sizes", "shape"), LAYERS)
def test_layers_survive_copies(kind, sizes, shape):
    layer, x, saved = swap(kind, "e5m2")(*sizes), torch.randn(shape), io.BytesIO()
    torch.save(layer, saved)
    loaded = torch.load(io.BytesIO(saved.getvalue()), weights_only=False)
    for other in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer)), loaded):
        assert torch.equal(other(x), layer(x))


def test_layers_run_on_the_meta_device():
    with torch.device("meta"):
        assert swap(nn.Linear)(4, 3)(torch.ones(2, 4)).shape == (2, 3)


class Holder:
    def __init__(self, total):
        self.total = total


class Patched(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = swap(nn.Linear, "e4m3")(8, 8)
        self.convolution = swap(nn.Conv1d, "rowwise")(8, 8, 1)

    def forward(self, x):
        y = fp8swap.add(fp8swap.matmul(self.layer(x), x.mT, recipe="e4m3"), x, recipe="e5m2")
        y = fp8swap.target(y, "e4m3").matmul(self.convolution(x))
        y = fp8swap.swap(torch.einsum, "rowwise")("bij,bjk->bik", y, x)
        y = fp8swap.iadd(y, x, recipe="e4m3")
        fp8swap.target(y, "e4m3")[0] += x[0]
        holder = Holder(y)
        fp8swap.target(holder, "e4m3").total += x
        y = holder.total
        return fp8swap.swap(F.scaled_dot_product_attention, "e4m3")(y / 64, x, x)


def test_compiles_as_one_graph_with_the_same_values_and_gradients(device):
    model, x = Patched().to(device), torch.randn(2, 8, 8, device=device, requires_grad=True)
    want = model(x)
    got = torch.compile(model, fullgraph=COMPILES_STAND_INS, backend="aot_eager")(x)
    close(got, want)
    close(torch.autograd.grad(got.sum(), x), torch.autograd.grad(want.sum(), x))


def test_autocast_gives_its_usual_dtype(device):
    with torch.autocast(device, dtype=torch.bfloat16):
        got = Patched().to(device)(torch.randn(2, 8, 8, device=device))
    assert got.dtype == torch.bfloat16
    assert got.isfinite().all()


def test_importing_and_using_the_package_does_not_import_torch():
    code = "import fp8swap, sys; assert fp8swap.add(1, 2) == 3; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_first_call_may_be_one_that_is_traced():
    code = """if True:
        import torch, fp8swap

        def patched(x):
            sums = fp8swap.fuse_adds((x, x), (x, x.T))
            return fp8swap.matmul(fp8swap.quantize(sums[0]), x)

        x = torch.randn(4, 4)
        assert torch.equal(torch.compile(patched, fullgraph=True, backend="eager")(x), patched(x))
    """
    subprocess.run([sys.executable, "-c", code], check=True)


def test_off_gives_back_the_originals():
    code = """if True:
        import torch, fp8swap
        x = torch.randn(4, 4)
        assert fp8swap.swap(torch.nn.Linear) is torch.nn.Linear
        assert fp8swap.target(x) is x and fp8swap.quantize(x) is x
        assert torch.equal(fp8swap.matmul(x, x), x @ x)

        def patched(x):
            y = fp8swap.add(fp8swap.swap(torch.mm, "e4m3")(x, x), x, recipe="e4m3")
            fp8swap.target(y, "e4m3")[0] += x[0]
            return fp8swap.target(y, "e4m3").matmul(x)

        def original(x):
            y = torch.mm(x, x) + x
            y[0] += x[0]
            return y.matmul(x)

        graphs = []
        for function in (patched, original):
            torch.compile(function, fullgraph=True, backend=lambda g, _: graphs.append(g) or g)(x)
        first, second = ([node.target for node in g.graph.nodes] for g in graphs)
        assert first == second
    """
    subprocess.run([sys.executable, "-c", code], check=True, env={**os.environ, "FP8SWAP": "off"})


def test_rotated_values_may_outgrow_fp16(device):
    a, b = torch.randn(64, 128).sign() * 50000, torch.randn(128, 64) / 1000
    a, b, want = a.to(device).half(), b.to(device).half(), (a @ b).to(device)
    layer = fp8swap.swap(torch.nn.Linear, "e4m3,icp")(128, 64, bias=False).to(device).half()
    layer.weight.data = b.T

    with torch.no_grad():
        for got in (fp8swap.matmul(a, b, "e4m3,icp"), layer(a)):
            assert got.dtype == torch.float16
            assert (got - want).norm() < 0.045 * want.norm()
