"""Static scales, the KV cache, smoothing and GPTQ, against their definitions."""

import copy
import pickle

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import fp8swap
from calibrating import LINEAR, OPERATION, OTHER_OPERATION, Bench, Linear, site
from fp8swap import Rules, quantize
from fp8swap._calibration.gptq import Gptq
from fp8swap._emu.native import Role
from fp8swap._emu.recipe import parse
from fp8swap._ops import multihead
from fp8swap._ops.attention.problem import TILE_SIZES
from fp8swap._runtime import models
from fp8swap.worker.evaluation.current import evaluation
from fp8swap.worker.observers.calibrating import fitting
from support import CASES

STATIC = "e4m3,a.amax=static"
KV_CACHE = "k=e4m3,v=e4m3,amax=static"


def static(x, amax):
    step = amax / torch.full_like(amax, 448)
    return (x * (1 / step)).clamp(-448, 448).to(torch.float8_e4m3fn).float() * step


def error(got, want):
    return float((got - want).detach().norm() / want.detach().norm())


def tokens(count, width=32, device="cpu"):
    """Correlated, with one channel far larger than the rest, as a language model's are."""
    mixing = torch.randn(width, width, generator=torch.Generator().manual_seed(1))
    x = (torch.randn(count, width) * torch.logspace(0, -2, width)) @ mixing
    x[:, 3] *= 20
    return x.to(device)


class Gated(nn.Module):
    def __init__(self, linear=Linear):
        super().__init__()
        self.gate_proj, self.up_proj = linear(32, 48), linear(32, 48, bias=False)
        self.down_proj = linear(48, 32)
        self.up_proj.weight.data *= 0.3

    def forward(self, x):
        return self.down_proj(F.silu(self.gate_proj(x)) * self.up_proj(x))


def one_layer(folder, device="cpu"):
    model = nn.Sequential(Linear(32, 24, bias=False)).to(device)
    return Bench(folder, model, [(tokens(200, device=device),) for _ in range(3)])


@pytest.mark.parametrize("margin", [0, 2])
def test_a_static_scale_is_the_max_over_the_calibration_data(margin, tmp_path, device):
    bench, x = one_layer(tmp_path, device), tokens(50, device=device) * 3
    amax = torch.cat([batch for (batch,) in bench.batches]).abs().max()
    got = bench.run(f"{STATIC},margin={margin}", x)

    weight = quantize(bench.model[0].weight)
    assert torch.equal(got, F.linear(static(x, amax * 2**margin), weight))
    assert bench.layers["0"]["static"] == {"a": amax.item()}

    clipped = int((x.abs() > amax * 2**margin * 464 / 448).sum())
    assert bool(clipped) == (margin == 0) == (f"clipped {clipped} of 1,600 values" in bench.notes)
    assert bench.summary["clipped"] == clipped / x.numel()


def test_one_pass_serves_every_recipe_and_every_process(tmp_path):
    bench, x = one_layer(tmp_path), tokens(5)
    for recipe in (STATIC, "nvfp4,amax=static", "int8,smooth=0.5", "e5m2,amax=static,smooth=1"):
        first = bench.run(recipe, x)

    again = Bench(tmp_path, bench.model, [])
    assert torch.equal(again.run(recipe, x), first)
    assert (bench.passes, again.passes, again.summary["reused"]) == (1, 0, True)


def test_a_damaged_cache_is_made_again(tmp_path):
    bench, x = one_layer(tmp_path), tokens(5)
    want = bench.run("rowwise,fit=gptq", x)
    next(tmp_path.rglob("fitted-*")).write_bytes(b"damaged")
    assert torch.equal(Bench(tmp_path, bench.model, bench.batches).run("rowwise,fit=gptq", x), want)


def test_gradients_are_calibrated_where_calibration_goes_backward(tmp_path):
    class Training(nn.Sequential):
        @torch.enable_grad()
        def forward(self, x, gradient):
            return torch.autograd.grad(super().forward(x), self[0].weight, gradient)[0]

    x, seen, gradient = tokens(8), torch.randn(8, 24), torch.randn(8, 24) * 2
    bench = Bench(tmp_path, Training(Linear(32, 24)), [(x, seen)])
    got = bench.run("grad=e4m3,amax=static", x, gradient)
    torch.testing.assert_close(got, static(gradient, seen.abs().max()).T @ x)


def test_convolutions_and_attention_modules_are_calibrated(tmp_path):
    class Mixed(nn.Module):
        def __init__(self):
            super().__init__()
            self.filters = nn.Parameter(torch.randn(32, 4, 3))
            self.attention = nn.MultiheadAttention(32, 2)

        def forward(self, x):
            x = site(F.conv1d, OPERATION)(x, self.filters).mT
            steps = multihead.steps_of(self.attention, evaluation.site(LINEAR) or "none")
            return multihead.attend(self.attention, steps, x, x + 1, x + 2)[0]

    x = torch.randn(6, 4, 40)
    bench = Bench(tmp_path, Mixed(), [(x,)])
    plain = bench.model(x)
    got = bench.run(dict.fromkeys((LINEAR, OPERATION), "e4m3,amax=static,fit=gptq"), x)

    assert 0.005 < error(got, plain) < 0.2 and not bench.summary["unreached"]
    assert {path: "".join(layer["static"]) for path, layer in bench.layers.items()} == {
        "": "ab",
        "attention.in_proj": "a",
        "attention": "qkv",
        "attention.out_proj": "ab",
    }
    assert "left as they are, in the model itself, attention." in bench.notes


def test_a_rotated_input_is_calibrated_as_it_is_cast(tmp_path):
    bench = one_layer(tmp_path)
    x = torch.cat([batch for (batch,) in bench.batches])
    dynamic = F.linear(quantize(x, "e4m3,icp"), quantize(bench.model[0].weight, "e4m3,icp"))
    assert error(bench.run("e4m3,icp,amax=static", x), dynamic) < 1e-5
    assert bench.layers["0"]["static"]["a"] < 0.7 * x.abs().max()


@pytest.mark.parametrize("recipe", [f"{STATIC},fit=search", "nvfp4,a.amax=static,fit=gptq"])
def test_fused_layers_share_a_scale_under_static_inputs(recipe, tmp_path):
    bench = Bench(tmp_path, model := Gated(), [(tokens(100),)])
    own = {name: layer.weight.abs().max() for name, layer in model.named_children()}
    for each, shared in (("nvfp4,fit=gptq", {}), (recipe, {"up_proj": own["gate_proj"]})):
        bench.run(each, tokens(5))
        stored = {
            name: bench.probes[name].stored_weight(layer.weight).amax
            for name, layer in model.named_children()
        }
        assert stored == own | shared

    if recipe.startswith(STATIC):
        parts = [bench.probes[name].stored_weight(model.get_submodule(name).weight) for name in own]
        assert parts[0].scales == parts[1].scales == own["gate_proj"] / 448


@pytest.mark.parametrize("accumulator", ["fp32", "hopper"])
def test_smoothing_follows_its_definition(accumulator, tmp_path, device):
    bench, x = one_layer(tmp_path, device), tokens(50, device=device)
    weight, seen = bench.model[0].weight, torch.cat([batch for (batch,) in bench.batches])
    factors = seen.abs().amax(0) ** 0.7 / weight.abs().amax(0) ** 0.3

    want = F.linear(static(x / factors, (seen / factors).abs().max()), quantize(weight * factors))
    recipe = f"{STATIC},smooth=0.7,smooth_at=all,accum={accumulator}"
    assert error(bench.run(recipe, x), want) < 2e-3


def test_only_what_folds_into_a_norm_is_smoothed(tmp_path):
    bench = Bench(tmp_path, Gated(), [(tokens(100),)])
    bench.run("int8,block=row,smooth=0.5", tokens(5))
    assert torch.equal(*(bench.probes[name].smoothing(32) for name in ("gate_proj", "up_proj")))
    assert bench.probes["down_proj"].smoothing(48) is None
    assert "2 of 3 layers were smoothed" in bench.notes


def published_gptq(weight, hessian, steps):
    """Frantar et al., algorithm 1, in f64 and to int4, with columns by falling activation."""
    order = hessian.diagonal().argsort(descending=True)
    weight, steps = weight[:, order].double(), steps.double()
    damped = hessian[order][:, order].double() + 0.01 * hessian.diagonal().mean() * torch.eye(
        len(order)
    )
    upper = torch.linalg.cholesky(damped.inverse(), upper=True)
    for i in range(len(order)):
        rounded = (weight[:, i] / steps).round().clamp(-8, 7) * steps
        weight[:, i:] -= torch.outer((weight[:, i] - rounded) / upper[i, i], upper[i, i:])
    return weight[:, order.argsort()].float()


def test_gptq_is_the_published_algorithm(device):
    weight, x = torch.randn(16, 300), tokens(600, 300)
    recipe = "int4,block=row"
    codes, scales = Gptq().fit(weight.to(device), (x.T @ x).to(device), parse(recipe), None)
    want = published_gptq(weight, x.T @ x, scales[:, 0].cpu())
    assert ((fp8swap.decode(codes, scales, recipe).cpu() - want).abs() < 1e-4).float().mean() > 0.99


@pytest.mark.parametrize(
    "recipe",
    [
        "e4m3",
        "rowwise",
        "nvfp4",
        "mxfp4,icp",
        "int4,block=1x16,scale=bf16,smooth=0.5,smooth_at=all",
        "e3m2,block=16x16",
        "e5m2,block=none",
    ],
)
def test_gptq_lowers_the_error_on_other_data_and_leaves_the_weight(recipe, tmp_path, device):
    bench, x = one_layer(tmp_path, device), tokens(200, device=device)
    before, plain = copy.deepcopy(bench.model.state_dict()), bench.model(x)
    got = bench.run(f"{recipe},a=none,fit=gptq", x)

    gains = {gain["method"]: gain["error"] for gain in bench.layers["0"]["gains"]}
    nearest = F.linear(x, quantize(before["0.weight"], f"{recipe},smooth=none"))
    assert gains["nearest"] == pytest.approx(error(nearest, plain), rel=1e-3)
    assert (
        gains["gptq"] == pytest.approx(error(got, plain)) and gains["gptq"] < 0.7 * gains["nearest"]
    )
    torch.testing.assert_close(bench.model.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize("recipe", ["rowwise", "nvfp4", "mxfp4", "int4,block=1x16,scale=bf16"])
def test_weighted_scales_beat_a_search_that_ignores_the_inputs(recipe, tmp_path, device):
    bench, x = one_layer(tmp_path, device), tokens(200, device=device)
    bench = Bench(tmp_path, bench.model, bench.batches, expected=[(LINEAR, "0")])
    errors = {
        fit: error(bench.run(f"{recipe},a=none,fit={fit}", x), bench.model(x))
        for fit in ("nearest", "search", "weighted")
    }
    assert errors["weighted"] < min(errors["search"], errors["nearest"]) and bench.passes == 1


def test_fitted_weights_do_not_depend_on_memory_or_on_earlier_trials(tmp_path, monkeypatch):
    model, batches, x, recipe = Gated(), [(tokens(100),)], tokens(20), "nvfp4,fit=gptq"
    at_once = Bench(tmp_path / "at once", model, batches)
    want = at_once.run(recipe, x)

    monkeypatch.setattr(fitting, "_MOST_CPU_BYTES", 1)
    in_turn = Bench(tmp_path / "in turn", model, batches)
    in_turn.run(recipe, x, rules=[("gate_proj", "none"), ("up_proj", "e5m2")])
    assert torch.equal(in_turn.run(recipe, x), want)
    assert (at_once.passes, in_turn.passes) == (2, 4)


class Experts(nn.Module):
    """One site runs both stacks, as in transformers. A token's first value is its expert."""

    def __init__(self, is_grouped):
        super().__init__()
        self.is_grouped = is_grouped
        self.up, self.down = (nn.Parameter(torch.randn(3, *size)) for size in ((48, 32), (32, 48)))

    def forward(self, x, counts):
        for stack in (self.up, self.down):
            if self.is_grouped:
                ends = torch.tensor(counts).cumsum(0).int()
                x = site(torch._grouped_mm, OPERATION)(x, stack.mT, offs=ends)
            else:
                parts = [(part, stack[i]) for i, part in enumerate(x.split(counts)) if len(part)]
                x = torch.cat([site(F.linear, OPERATION)(*part) for part in parts])
        return x


class Block(nn.Module):
    def __init__(self, is_grouped):
        super().__init__()
        self.experts = Experts(is_grouped)

    def forward(self, x, counts):
        return self.experts(x, counts)


@pytest.mark.parametrize("is_grouped", [False, True][: 1 + (torch.__version__ >= "2.10")])
def test_each_expert_is_fitted_to_its_own_tokens_or_named(is_grouped, tmp_path):
    model, seen, x = Block(is_grouped), tokens(400), tokens(90)
    bench, counts = Bench(tmp_path, model, [(seen, [200, 0, 200])]), [30, 30, 30]
    plain = model(x, counts).split(counts)

    nearest = bench.run({OPERATION: f"{STATIC},b=int4,b.block=row,b.fit=search"}, x, counts)
    got = bench.run({OPERATION: f"{STATIC},b=int4,b.block=row,fit=gptq"}, x, counts)
    ratios = [
        error(fitted, want) / error(unfitted, want)
        for fitted, unfitted, want in zip(got.split(30), nearest.split(30), plain, strict=True)
    ]
    assert ratios[0] < 0.7 and ratios[1] == 1 and ratios[2] < 0.7
    assert bench.summary["unreached"] == ["experts (expert 1)"]

    layer = bench.probes["experts"]
    assert layer.static_amax(Role.FACTOR_A, width=32) == seen.abs().max()
    assert layer.static_amax(Role.FACTOR_A, width=48) > seen.abs().max()


class Routed(nn.Module):
    def __init__(self):
        super().__init__()
        self.experts = nn.ModuleList(Gated() for _ in range(2))

    def forward(self, x, expert):
        return self.experts[expert](x)


def test_an_expert_that_was_never_reached_takes_the_scale_of_the_others(tmp_path, monkeypatch):
    bench, x = Bench(tmp_path, Routed(), [(seen := tokens(50), 0)]), tokens(5)
    monkeypatch.setattr(models, "_models", {bench.model})
    bench.run(STATIC, x, 1)
    assert bench.layers["experts.1.up_proj"]["static"]["a"] == seen.abs().max().item()
    assert (
        "never reached experts.1.gate_proj, experts.1.up_proj, experts.1.down_proj" in bench.notes
    )


def test_a_layer_that_only_the_evaluation_runs_is_dynamic_and_named(tmp_path):
    bench, x = Bench(tmp_path, Routed(), [(tokens(50), 0)]), tokens(5)
    expert = bench.model.experts[1]
    dynamic = Gated(fp8swap.swap(nn.Linear, "e4m3"))
    dynamic.load_state_dict(expert.state_dict())

    assert torch.equal(bench.run(STATIC, x, 1), dynamic(x))
    assert bench.summary["unreached"] == [
        f"experts.1.{name}" for name, _ in expert.named_children()
    ]


class Attention(nn.Module):
    def __init__(self, attend=None):
        super().__init__()
        self.attend = attend or site(F.scaled_dot_product_attention, OPERATION)

    def forward(self, q, k, v, is_causal=True):
        return self.attend(q, k, v, is_causal=is_causal, enable_gqa=k.size(1) != q.size(1))


def heads(batch, length):
    sizes = torch.tensor([1.0, 300.0]).view(2, 1, 1)
    k, v = torch.randn(2, batch, 2, length, 8) * sizes
    return torch.randn(batch, 4, length, 8) / sizes.repeat_interleave(2, 0), k, v


@pytest.mark.skipif(torch.__version__ < "2.5", reason="needs enable_gqa")
@pytest.mark.parametrize("block", ["tensor", "head"])
def test_the_kv_cache_is_the_same_a_token_at_a_time(block, tmp_path):
    """Models repeat shared heads in some calls and not in others."""
    _, *seen = batch = heads(3, 50)
    repeated = batch[0], *(x.repeat_interleave(2, 1) for x in seen)
    bench, recipes = (
        Bench(tmp_path, Attention(), [repeated]),
        {OPERATION: f"{KV_CACHE},block={block}"},
    )

    q, k, v = heads(2, 6)
    dimensions = (0, 2, 3) if block == "head" else (0, 1, 2, 3)
    cached = [static(x, s.abs().amax(dimensions, True)) for x, s in zip((k, v), seen, strict=True)]
    want = F.scaled_dot_product_attention(q, *cached, is_causal=True, enable_gqa=True)
    assert torch.equal(bench.run(recipes, q, k, v), want)

    for n in range(6):
        step = bench.run(recipes, q[:1, :, n : n + 1], k[:1, :, : n + 1], v[:1, :, : n + 1], False)
        torch.testing.assert_close(step, want[:1, :, n : n + 1], atol=1e-3, rtol=1e-4)


@pytest.mark.skipif(torch.__version__ < "2.5", reason="needs enable_gqa")
@pytest.mark.parametrize("more", ["", ",accum=hopper-fast", ",amax=static", ",p.block=head"])
def test_scales_by_head_do_not_depend_on_the_tiles(more, tmp_path, monkeypatch):
    inputs = heads(1, 40)
    bench = Bench(tmp_path, Attention(), [inputs])
    rules = [("unused", STATIC)]
    whole = bench.run({OPERATION: f"fa3-kernel{more}"}, *inputs, rules=rules)
    monkeypatch.setitem(TILE_SIZES, "cpu", 400)
    tiled = bench.run({OPERATION: f"fa3-kernel{more}"}, *inputs, rules=rules)

    assert error(tiled, whole) < 1e-5
    plain = bench.model(*inputs)
    assert all(0.01 < error(whole[:, head], plain[:, head]) < 0.1 for head in range(4))


class Masked(nn.Module):
    def forward(self, x, mask):
        return site(torch.add, OPERATION)(x, mask), site(torch.add, OTHER_OPERATION)(x * 100, x)


def test_sites_of_one_module_have_their_own_scales_and_masks_do_not_count(tmp_path):
    x, mask = torch.randn(4, 4), torch.full((4, 4), -1e9).triu(1) + 0.5
    bench = Bench(tmp_path, Masked(), [(x, mask)])
    got = bench.run(dict.fromkeys((OPERATION, OTHER_OPERATION), "e4m3,amax=static"), x, mask)
    assert torch.equal(got[0], fp8swap.add(x, mask)) and torch.equal(
        got[1], fp8swap.add(x * 100, x)
    )


@pytest.fixture
def saved(tmp_path):
    """A model, its file under a recipe that uses every kind of value, an input and its result."""
    bench, x = Bench(tmp_path, Gated(), [(tokens(100),)]), tokens(10)
    out = bench.run(EVERYTHING, x)
    return bench.model, bench.save(tmp_path / "values.safetensors"), x, out


EVERYTHING = "nvfp4,a.amax=static,fit=gptq,smooth=0.5"


def patched(model, path, recipe=EVERYTHING):
    copy = Gated(fp8swap.swap(nn.Linear, Rules(recipe, calibration=path)))
    copy.load_state_dict(model.state_dict())
    return copy


def test_patched_code_gives_what_the_worker_gave(saved):
    model, path, x, want = saved
    unbound, bound = patched(model, path), fp8swap.bind(patched(model, path))
    others = pickle.loads(pickle.dumps(bound)), torch.compile(bound, backend="eager")
    for each in (unbound, bound, *others):
        assert torch.equal(each(x), want)

    assert bound.state_dict().keys() == model.state_dict().keys()
    assert error(patched(model, path).bfloat16()(x.bfloat16()), want) < 0.3


def test_a_saved_file_spares_another_machine_the_passes(saved, tmp_path):
    model, path, x, want = saved
    elsewhere = Bench(tmp_path / "elsewhere", model, [])
    assert torch.equal(elsewhere.run(EVERYTHING, x, given=str(path)), want)
    assert elsewhere.passes == 0

    changed = Bench(tmp_path / "changed", model, [(tokens(100),)])
    changed.calibrator.fingerprint = "another"
    assert not torch.equal(changed.run(EVERYTHING, x, given=str(path)), want)
    assert f"{path} is stale" in changed.notes


def test_patched_code_says_what_is_wrong_with_its_file(saved, tmp_path):
    model, path, x, _ = saved
    (tmp_path / "cut").write_bytes(path.read_bytes()[:-9])
    faults = {
        "no file of them is named": patched(model, None),
        "missing is missing": patched(model, tmp_path / "missing"),
        "cut is not a calibration file": patched(model, tmp_path / "cut"),
        "holds values for 'e2m1": patched(model, path, STATIC),
        "gate_proj is not the one that was fitted": patched(Gated(), path),
        "no values for the layer 'inner.gate_proj'": nn.ModuleDict({"inner": patched(model, path)}),
    }
    for message, broken in faults.items():
        with pytest.raises((OSError, ValueError, RuntimeError), match=message):
            getattr(fp8swap.bind(broken), "inner", broken)(x)


def test_static_scales_for_other_weights_are_warned_of(tmp_path):
    bench = Bench(tmp_path, Gated(), [(tokens(100),)])
    bench.run(STATIC, x := tokens(4))
    other = patched(Gated(), bench.save(tmp_path / "values"), STATIC)
    with torch.no_grad(), pytest.warns(UserWarning, match="for other weights"):
        other(x)


def test_the_first_version_of_the_file_is_still_read():
    folder = CASES / "stored" / "calibration-1"
    case = torch.load(folder / "case.pt", weights_only=True)
    model = Gated()
    model.load_state_dict(case["weights"])
    got = patched(model, folder / "plan.calibration.safetensors")(case["input"])
    assert error(got, case["output"]) < 1e-5
