"""Delayed scaling, step by step against TransformerEngine's definition written out in PyTorch."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

import fp8swap

E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2
SIZES = [1.0, 3.0, 0.0, 0.0, 0.0, 0.01, 700.0, 2.0, float("inf"), 1.0, 0.5, 0.25, 0.1, 5.0]


class Delayed:
    """One tensor's scale. It shares no code with fp8swap."""

    def __init__(self, dtype, history=1024, margin=0):
        self.dtype, self.history, self.margin = dtype, history, margin
        self.scale, self.amaxes = torch.tensor(1.0), []

    def step(self, x):
        top, x = torch.tensor(torch.finfo(self.dtype).max), x.detach()
        codes = (x * self.scale.to(x.device)).clamp(-top.item(), top.item()).to(self.dtype)
        rounded = torch.where(x.isfinite(), codes.float() * (1 / self.scale).to(x.device), x)

        self.amaxes.append(x.abs().max().cpu())
        amax = max(self.amaxes[-self.history :])
        if amax > 0 and amax.isfinite():
            self.scale = top / amax / 2**self.margin
        return rounded


@pytest.mark.parametrize(("history", "margin"), [(1, 0), (3, 0), (2, 2), (1024, 1)])
def test_each_step_is_cast_with_the_scale_of_earlier_steps(history, margin, device):
    recipe = f"a=e4m3,amax=delayed,quotient=multiply,history={history},margin={margin}"
    identity, steps = torch.eye(1, device=device), [torch.randn(64, 1) * size for size in SIZES]

    for _ in range(2):
        fp8swap.rewind()
        reference = Delayed(E4M3, history, margin)
        for x in steps:
            got = fp8swap.matmul(x.to(device), identity, recipe=recipe)
            assert torch.equal(got.cpu(), reference.step(x))


@pytest.mark.parametrize("how", ["plain", "checkpointed"])
def test_training_under_te_hybrid_follows_the_reference(how, device):
    """Each layer of one site has its own histories, in a model that was never bound."""
    linear = fp8swap.swap(nn.Linear, "te-hybrid,history=2")
    model = nn.Sequential(*[linear(16, 16, bias=False) for _ in range(2)]).to(device)
    scales = [[Delayed(dtype, 2) for dtype in (E4M3, E4M3, E5M2)] for _ in model]

    for size in (1.0, 30.0, 0.1, 0.2, 4.0):
        x = (torch.randn(8, 16, device=device) * size).requires_grad_()
        gradient = torch.randn(8, 16, device=device) / size
        out = model(x) if how == "plain" else checkpoint(model, x, use_reentrant=False)
        got = torch.autograd.grad(out, [x, *model.parameters()], gradient)

        flow, saved = x, []
        for layer, (inputs, weights, _) in zip(model, scales, strict=True):
            saved.append((inputs.step(flow), weights.step(layer.weight)))
            flow = F.linear(*saved[-1])
        torch.testing.assert_close(out, flow)

        for number in (1, 0):
            rounded = scales[number][2].step(gradient)
            torch.testing.assert_close(got[1 + number], rounded.T @ saved[number][0])
            gradient = rounded @ saved[number][1]
        torch.testing.assert_close(got[0], gradient)


class Twice(nn.Module):
    def __init__(self):
        super().__init__()
        recipe = "a=e4m3,amax=delayed,quotient=multiply"
        self.sites = [fp8swap.Rules(recipe, site=name) for name in ("first", "second")]

    def forward(self, x, y):
        one = torch.eye(1)
        return fp8swap.matmul(x, one, self.sites[0]), fp8swap.matmul(y, one, self.sites[1])


@pytest.mark.parametrize("is_compiled", [False, True])
def test_two_sites_of_one_module_keep_their_histories_apart(is_compiled):
    model, references = fp8swap.bind(Twice()), [Delayed(E4M3), Delayed(E4M3)]
    forward = torch.compile(model, backend="eager") if is_compiled else model

    for _ in range(3):
        inputs = torch.randn(32, 1), torch.randn(32, 1) * 1e4
        for got, x, reference in zip(forward(*inputs), inputs, references, strict=True):
            assert torch.equal(got, reference.step(x))


def test_attention_trains_with_delayed_scales_by_tensor_and_by_head():
    q, k, v = (torch.randn(2, 3, 40, 16, requires_grad=True) for _ in range(3))
    want = torch.autograd.grad(F.scaled_dot_product_attention(q, k, v).square().sum(), [q, k, v])

    for recipe in ("te-hybrid", "te-hybrid,block=head"):
        attend = fp8swap.swap(F.scaled_dot_product_attention, recipe)
        for _ in range(2):
            got = torch.autograd.grad(attend(q, k, v).square().sum(), [q, k, v])
        for found, exact in zip(got, want, strict=True):
            assert 0.01 < (found - exact).norm() / exact.norm() < 0.2


class Shared(nn.Module):
    """One layer, used twice on inputs of very different sizes."""

    def __init__(self):
        super().__init__()
        self.layer = fp8swap.swap(nn.Linear, "te-hybrid,history=1")(16, 16, bias=False)

    def forward(self, x):
        return self.layer(self.layer(x) * 50)


@pytest.mark.parametrize("how", ["plain", "checkpointed", "reentrant", "compiled"])
def test_the_backward_pass_takes_the_scales_of_its_own_forward_call(how, device):
    model = Shared().to(device)
    forward = {
        "plain": model,
        "checkpointed": lambda x: checkpoint(model, x, use_reentrant=False),
        "reentrant": lambda x: checkpoint(model, x, use_reentrant=True),
        "compiled": torch.compile(model, backend="aot_eager", fullgraph=True),
    }[how]
    weight = model.layer.weight
    inputs, weights, gradients = Delayed(E4M3, 1), Delayed(E4M3, 1), Delayed(E5M2, 1)

    for _ in range(3):
        x, gradient = (torch.randn(8, 16, device=device) for _ in range(2))
        weight.grad = None
        forward(x.requires_grad_()).backward(gradient)

        first = inputs.step(x), weights.step(weight)
        second = inputs.step(F.linear(*first) * 50), weights.step(weight)
        scale, outer = gradients.scale, gradients.step(gradient)
        gradients.scale, between = scale, outer @ second[1] * 50
        inner = gradients.step(between)
        gradients.scale = torch.finfo(E5M2).max / max(gradients.amaxes[-2:])
        torch.testing.assert_close(weight.grad, outer.T @ second[0] + inner.T @ first[0])


def test_attention_that_runs_twice_has_each_calls_scales_in_the_backward_pass():
    attend = fp8swap.swap(F.scaled_dot_product_attention, "te-hybrid,history=1")
    q, k, v = (torch.randn(1, 2, 8, 16, requires_grad=True) for _ in range(3))

    def gradient(later_calls):
        fp8swap.rewind()
        attend(q, k, v)
        out = attend(q, k, v)
        for _ in range(later_calls):
            attend(q / 100, k / 100, v / 100)
        return torch.autograd.grad(out.square().sum(), q)[0]

    assert torch.equal(gradient(2), gradient(0))


def test_compiled_layers_of_a_model_that_was_never_bound_keep_their_own_histories():
    def run(compile):
        torch.manual_seed(0)
        linear = fp8swap.swap(nn.Linear, "te-hybrid")
        model = nn.Sequential(linear(16, 16, bias=False), linear(16, 16, bias=False))
        model[0].weight.data *= 1e-4
        forward, x = compile(model), torch.randn(8, 16) * 100
        return [forward(x) for _ in range(3)][-1]

    want = run(lambda m: m)
    torch.compiler.reset()
    assert torch.equal(run(lambda m: torch.compile(m, backend="aot_eager")), want)


def test_a_resumed_model_starts_from_its_own_ranges_and_saves_a_plain_state():
    first, resumed = (fp8swap.swap(nn.Linear, "te-hybrid")(16, 16) for _ in range(2))
    x = torch.randn(8, 16) * 1e-4
    for _ in range(2):
        want = first(x)

    resumed.load_state_dict(dict(first.state_dict()))
    assert torch.equal(resumed(x), want)
    nn.Linear(16, 16).load_state_dict(resumed.state_dict())
