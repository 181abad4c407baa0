"""fp8swap.freeze, against the emulator. On an H100 the same tests hold the real kernels to it."""

import copy
import io
import json
import weakref

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional

import fp8swap
from fp8swap._deploy.freezing import inputs, products, shortcuts
from fp8swap._deploy.freezing.numerics import numerics_of
from fp8swap._deploy.freezing.siblings import find_siblings, record_siblings, siblings_in
from fp8swap._layers import convert
from fp8swap._runtime.layer import Layer
from fp8swap._runtime.rules import Rules
from fp8swap._runtime.values import LayerValues
from support import ROOT

AS_STORED = "scale=match,quotient=match"
ROWWISE = "rowwise,accum=hopper"
pytestmark = pytest.mark.filterwarnings("error:These layers were not frozen")


@pytest.fixture(autouse=True)
def inference():
    torch.manual_seed(0)
    if torch.cuda.is_available() and torch.cuda.get_device_capability()[0] != 9:
        pytest.skip("the bits are those of Hopper's tensor cores")
    with torch.no_grad():
        yield


def swapped(model, recipe=ROWWISE, leave=()):
    for path, module in model.named_modules():
        if path not in leave:
            convert(module, recipe)
    return model.eval()


def frozen_copy(model, *example):
    return fp8swap.freeze(copy.deepcopy(model), *example)


def llama(device="cpu", recipe=ROWWISE, leave=("lm_head",), **options):
    sizes = {"hidden_size": 64, "intermediate_size": 160, "num_key_value_heads": 2}
    config = transformers.LlamaConfig(
        **sizes, **options, vocab_size=96, num_hidden_layers=2, num_attention_heads=4
    )
    model = swapped(transformers.LlamaForCausalLM(config), recipe, leave)
    return model.to(device, torch.bfloat16), torch.randint(96, (2, 7), device=device)


def size_of(model):
    return sum(x.nbytes for x in (*model.parameters(), *model.buffers()))


@pytest.fixture
def launches(monkeypatch):
    """How many weights each product had."""
    counts, run = [], products._run
    monkeypatch.setattr(shortcuts, "linear", lambda *args: None)
    monkeypatch.setattr(products, "_run", lambda *args: counts.append(len(args[1])) or run(*args))
    return counts


@pytest.mark.parametrize(
    ("recipe", "dtype"),
    [
        ("e4m3", torch.bfloat16),
        ("e4m3,accum=hopper-fast", torch.float32),
        ("rowwise", torch.float32),
        ("rowwise", torch.float16),
        (f"rowwise,{AS_STORED}", torch.bfloat16),
        ("rowwise,accum=hopper-fast", torch.bfloat16),
        ("e4m3,a.block=row,a=e5m2,round=trunc", torch.bfloat16),
        ("e5m2,block=none", torch.bfloat16),
        ("deepseek", torch.bfloat16),
        ("e4m3,block=128x128", torch.float32),
    ],
)
@pytest.mark.parametrize(
    ("rows", "depth", "width", "has_bias"),
    [
        ((), 300, 131, True),
        ((2, 4), 512, 128, True),
        ((3, 45), 512, 256, False),
        ((70,), 7, 1, True),
    ],
)
def test_a_layer_gives_the_bits_of_hopper(recipe, dtype, rows, depth, width, has_bias, device):
    plain = nn.Linear(depth, width, has_bias, device, dtype)
    oracle = recipe if "accum" in recipe else f"{recipe},accum=hopper"
    frozen = frozen_copy(swapped(plain, recipe))
    for _ in range(2):  # the second call takes the kernel that the first has kept
        x = torch.randn(*rows, depth, device=device).to(dtype)
        assert torch.equal(frozen(x), swapped(plain, oracle)(x))
    assert frozen(x.new_empty(0, depth)).shape == (0, width)


def test_fast_accum_applies_where_the_recipe_leaves_it_open(device):
    layer, x = nn.Linear(512, 32, device=device), torch.rand(4, 512, device=device)
    for recipe, accum in [("rowwise", "hopper-fast"), (ROWWISE, "hopper"), ("deepseek", "hopper")]:
        frozen = fp8swap.freeze(copy.deepcopy(swapped(layer, recipe)), fast_accum=True)
        assert torch.equal(frozen(x), swapped(layer, f"{recipe},accum={accum}")(x))


@pytest.mark.parametrize("recipe", ["e4m3", "rowwise", "deepseek"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_a_bias_that_cublas_adds_is_within_one_rounding(recipe, dtype, gpu):
    layer = swapped(nn.Linear(512, 256, device=gpu, dtype=dtype), f"{recipe},accum=hopper")
    x = torch.randn(300, 512, device=gpu).to(dtype)
    got, wanted = frozen_copy(layer)(x).float(), layer(x).float()
    assert (
        (got - wanted).abs() <= (wanted.abs() + layer.bias.abs()) * 2 * torch.finfo(dtype).eps
    ).all()


def test_the_original_is_freed_and_siblings_share_one_product(device, launches):
    model, tokens = llama(device, attention_bias=True, mlp_bias=True)
    wanted, before = model(tokens).logits, size_of(model.model.layers)
    original = weakref.ref(model.model.layers[0].mlp.up_proj.weight)

    assert fp8swap.freeze(model) is model and original() is None
    assert size_of(model.model.layers) < 0.56 * before
    assert torch.equal(model(tokens).logits, wanted)
    assert launches == [3, 1, 2, 1] * 2
    assert torch.equal(fp8swap.freeze(model)(tokens).logits, wanted)


class Calibrated(Rules):
    def new_layer(self, scope):
        smoothing = {width: torch.linspace(0.5, 3, width) for width in (64, 160)}
        amax = torch.tensor([0.1 if "down" in scope.path else 1.5])
        values = LayerValues({"a": amax}, smoothing if "smooth" in self.recipe else {})
        return Layer(self.recipe, scope.path, values)


@pytest.mark.parametrize("more", [AS_STORED, "a.margin=1", "smooth=0.5,b.block=row"])
def test_calibrated_values_are_kept_with_the_weights(more, device):
    model, tokens = llama(device, Calibrated(f"e4m3,a.amax=static,accum=hopper,{more}"))
    batches = tokens, tokens.repeat(3, 4)
    wanted = [fp8swap.bind(model)(each).logits for each in batches]

    assert "model.layers.0.mlp.up_proj.weight.input_amax" in fp8swap.freeze(model).state_dict()
    assert all(torch.equal(model(x).logits, y) for x, y in zip(batches, wanted, strict=True))
    if more == AS_STORED:
        mlp, x = model.model.layers[0].mlp, torch.randn(9, 64, device=device).bfloat16()
        assert torch.equal(torch.compile(mlp, fullgraph=True, backend="eager")(x), mlp(x))


def test_siblings_with_other_recipes_stay_apart(launches):
    rule = fp8swap.Rule("*.q_proj", "e4m3,accum=hopper")
    model, tokens = llama(recipe=fp8swap.Rules(ROWWISE, rule))
    wanted = fp8swap.bind(model)(tokens).logits
    assert torch.equal(fp8swap.freeze(model)(tokens).logits, wanted)
    assert launches[:3] == [1, 2, 1]


class Changing(nn.Module):
    def forward(self, x, other):
        first = self.a(x)
        x.mul_(2)
        second, third = self.b(x), self.c(x).view(x.size(0), -1)
        x = self.d(x) + first
        fifth = self.e(x)
        functional.relu(x, True)
        if other is None:
            return self.f(x), self.g(other), self.h(x)
        return second, third, fifth


def test_layers_are_siblings_only_while_their_input_cannot_change():
    assert find_siblings(Changing, set("abcdefgh")) == [["b", "c", "d"], ["f", "h"]]


def test_recorded_groups_go_before_the_source_in_every_module_that_ran():
    modules = {path: Changing() for path in ("grouped", "apart", "idle")}
    record_siblings(modules, [["grouped.a", "grouped.b"]], {"grouped.a", "apart.b"})

    found = [siblings_in(module, set("abc")) for module in modules.values()]
    assert found == [[["a", "b"]], [], [["b", "c"]]]


def test_the_fused_mlp_keeps_its_bits_its_hooks_and_its_pickle(gpu):
    mlp, x = llama(gpu)[0].model.layers[0].mlp, torch.randn(2, 100, 64, device=gpu).bfloat16()
    frozen, seen = copy.deepcopy(frozen_copy(mlp)), []
    assert type(frozen) is not type(mlp) and torch.equal(frozen(x), mlp(x))

    frozen.act_fn.register_forward_hook(lambda *_: seen.append(1))
    assert torch.equal(frozen(x), mlp(x)) and seen


def test_generation_and_tied_weights(device):
    model, tokens = llama(device, leave=(), tie_word_embeddings=True)
    frozen = frozen_copy(model)
    assert torch.equal(frozen.model.embed_tokens.weight, model.model.embed_tokens.weight)

    frozen.tie_weights()
    assert frozen.lm_head.weight.codes.dtype == torch.float8_e4m3fn
    options = {"max_new_tokens": 5, "do_sample": False, "pad_token_id": 0}
    assert torch.equal(frozen.generate(tokens, **options), model.generate(tokens, **options))


def test_a_weight_that_two_layers_share_is_stored_once():
    model = swapped(nn.Sequential(nn.Linear(32, 32), nn.Linear(32, 32)))
    model[1].weight, x = model[0].weight, torch.randn(3, 32)
    frozen = frozen_copy(model)
    assert frozen[0].weight is frozen[1].weight and torch.equal(frozen(x), model(x))


def test_saving_loading_and_moving(device, tmp_path):
    model, tokens = llama(device)
    wanted = fp8swap.freeze(model)(tokens).logits

    torch.save(model, file := io.BytesIO())
    whole = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    save_file(model.state_dict(), tmp_path / "state")
    other = fp8swap.freeze(llama(device)[0])
    other.load_state_dict(load_file(tmp_path / "state"))
    moved = copy.deepcopy(model).cpu().float().to(device, torch.bfloat16)
    for each in (whole, other, moved):
        assert torch.equal(each(tokens).logits, wanted)


def test_a_frozen_model_of_version_1_loads():
    folder = ROOT / "tests/cases/stored/frozen-1"
    call = load_file(folder / "call.safetensors")
    fresh = fp8swap.freeze(swapped(nn.Sequential(nn.Linear(130, 4)), "deepseek"))
    fresh.load_state_dict(load_file(folder / "state.safetensors"))
    for model in (fresh, torch.load(folder / "model.pt", weights_only=False)):
        assert torch.equal(model(call["input"]), call["output"])


def test_a_state_loads_into_a_model_that_was_frozen_without_weights():
    x, layer = torch.randn(2, 130), frozen_copy(swapped(nn.Linear(130, 20), "deepseek"))
    empty = fp8swap.freeze(swapped(nn.Linear(130, 20, device="meta"), "deepseek"))
    empty.load_state_dict(layer.state_dict(), assign=True)
    assert torch.equal(empty(x), layer(x))


def test_layers_that_cannot_be_frozen_are_named_and_emulated():
    parts = [nn.Conv1d(2, 2, 1), nn.Linear(32, 32), nn.Linear(32, 32), nn.Linear(32, 32)]
    rules = fp8swap.Rules(ROWWISE, fp8swap.Rule("1", "mxfp4"), fp8swap.Rule("2", "b=e4m3"))
    model, x = fp8swap.bind(swapped(nn.Sequential(*parts), rules)), torch.randn(1, 2, 32)
    with pytest.warns(match=r"(?s)0\n.*only linear.*1\n.*are e2m1.*2\n.*inputs are not rounded"):
        frozen = frozen_copy(model)
    assert torch.equal(frozen(x), model(x))
    assert [isinstance(layer.weight, nn.Parameter) for layer in frozen] == [True] * 3 + [False]

    with pytest.warns(match="no swapped layer"):
        fp8swap.freeze(nn.Linear(2, 2))
    with pytest.raises(RuntimeError, match="takes 32 floating-point features"):
        frozen[3](torch.ones(2, 31))


def test_gradients_pass_through_to_the_input_and_the_bias():
    layer, x = swapped(nn.Linear(32, 16)), torch.randn(2, 3, 32, requires_grad=True)
    frozen = frozen_copy(layer)
    with torch.enable_grad():
        got, wanted = (
            torch.autograd.grad(m(x).square().sum(), (x, m.bias)) for m in (frozen, layer)
        )
    torch.testing.assert_close(got, wanted)


def test_autocast_sets_the_dtype_of_the_result(device):
    layer, x = swapped(nn.Linear(32, 16).to(device)), torch.randn(3, 32, device=device)
    layer.weight.copy_(layer.weight.bfloat16())
    with torch.autocast(device, torch.bfloat16):
        got, wanted = frozen_copy(layer)(x), layer(x)
    assert got.dtype == torch.bfloat16 and torch.equal(got, wanted)


class Conv1D(nn.Module):
    """GPT-2's layer, as a patch leaves it."""

    def __init__(self):
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.randn(48, 20)), nn.Parameter(torch.randn(20))

    def forward(self, x):
        return fp8swap.swap(torch.addmm, ROWWISE)(self.bias, x.to(self.weight.dtype), self.weight)


class TiedByHand(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.inner = nn.Embedding(9, 48), Conv1D()
        self.back = nn.Parameter(torch.randn(48, 20))

    def forward(self, tokens):
        x = fp8swap.matmul(self.inner(self.table(tokens)), self.back.T, ROWWISE)
        return fp8swap.swap(functional.linear, ROWWISE)(x, self.table.weight)


def test_weights_that_the_models_own_code_multiplies(device, launches):
    model, tokens = TiedByHand().to(device), torch.arange(9, device=device)
    with pytest.warns(match=r"back\n.*only a run shows"):
        assert frozen_copy(model).inner.weight.codes.shape == (20, 48)
    with pytest.warns(match=r"table.weight\n.*also uses its values"):
        frozen = frozen_copy(model, lambda model: model(tokens))

    assert torch.equal(frozen(tokens), model(tokens)) and launches == [1, 1]
    assert torch.equal(frozen.back * 1, fp8swap.quantize(model.back, "rowwise"))
    assert torch.equal(
        torch.compile(frozen, fullgraph=True, backend="aot_eager")(tokens), model(tokens)
    )


def test_a_layer_whose_weight_is_read_directly_keeps_it():
    model, x = swapped(nn.Sequential(nn.Linear(8, 8), nn.Linear(8, 8))), torch.randn(2, 8)
    with pytest.warns(match=r"  1\n.*also uses its values"):
        fp8swap.freeze(model, lambda model: model[0](x) @ model[1].weight)
    assert [isinstance(layer.weight, nn.Parameter) for layer in model] == [False, True]


def test_it_freezes_while_another_model_with_state_is_compiled():
    other, x = swapped(nn.Sequential(nn.Linear(8, 8)), "e4m3,amax=delayed"), torch.randn(2, 8)
    torch.compile(fp8swap.bind(other), backend="eager")(x)
    frozen = fp8swap.freeze(swapped(nn.Sequential(nn.Linear(8, 8))), lambda model: model(x))
    assert frozen[0].weight.codes.shape == (8, 8)


class Experts(nn.Module):
    """The three ways in which transformers runs them."""

    def __init__(self, recipe):
        super().__init__()
        self.recipe, self.weight = recipe, nn.Parameter(torch.randn(5, 136, 256).bfloat16())

    def forward(self, x, expert, way):
        if way == "grouped":
            offsets = (expert[:, None] <= torch.arange(5, device=x.device)).sum(0).int()
            multiply = fp8swap.swap(torch._grouped_mm, self.recipe)
            return multiply(x, self.weight.transpose(-2, -1), offs=offsets)
        if way == "gathered":
            return fp8swap.swap(torch.bmm, self.recipe)(self.weight[expert], x[..., None])[..., 0]

        linear = fp8swap.swap(functional.linear, self.recipe)
        return torch.cat([linear(x[expert == i], self.weight[i]) for i in expert.unique()])


@pytest.mark.parametrize("recipe", ["e4m3", "rowwise", "deepseek"])
@pytest.mark.parametrize("counts", [[3, 0, 1, 21, 2], [0, 200, 131, 1, 0]])
def test_experts_run_in_one_product(recipe, counts, device, launches):
    model = Experts(f"{recipe},accum=hopper").to(device)
    expert = torch.arange(5).repeat_interleave(torch.tensor(counts)).to(device)
    x = (torch.randn(len(expert), 256, device=device) * (1 + expert[:, None])).bfloat16()
    frozen = frozen_copy(model, lambda model: model(x, expert, "grouped"))
    wanted = model(x, expert, "grouped")

    assert size_of(frozen) < 0.52 * size_of(model)
    for way in ("grouped", "gathered", "looped"):
        assert torch.equal(frozen(x, expert, way), wanted), way
    assert len(launches) == 2 + len(expert.unique())

    if counts[0]:
        compiled = torch.compile(frozen, fullgraph=True, backend="aot_eager")
        torch._dynamo.reset()
        assert all(torch.equal(compiled(x, expert, w), wanted) for w in ("grouped", "gathered"))


def test_an_applied_mixture_of_experts_needs_no_example_and_generates(device, tmp_path):
    site = {
        "id": "integrations/moe.py:_grouped_mm:matmul:0",
        "paths": ["model.layers.0.mlp.experts"],
    }
    site["text"] = "torch.nn.functional.grouped_mm(input.to(weight.dtype), weight, offs=offs)"
    plan = {"format": "fp8swap-plan", "version": 2, "recipe": ROWWISE, "sites": [site]}
    (tmp_path / "plan.json").write_text(json.dumps(plan))

    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_local_experts": 4, "vocab_size": 96}
    config = transformers.MixtralConfig(**sizes, num_hidden_layers=1, num_attention_heads=8)
    model = transformers.MixtralForCausalLM(config).to(device, torch.bfloat16).eval()
    fp8swap.apply(model, tmp_path / "plan.json")
    frozen, tokens = frozen_copy(model), torch.randint(96, (2, 7), device=device)

    assert size_of(frozen.model.layers[0].mlp) < 0.54 * size_of(model.model.layers[0].mlp)
    assert torch.equal(frozen(tokens).logits, wanted := model(tokens).logits)
    assert frozen.generate(tokens, min_new_tokens=3, max_new_tokens=3).shape == (2, 10)

    compiled = torch.compile(
        frozen, fullgraph=True, backend="inductor" if tokens.is_cuda else "eager"
    )
    assert (compiled(tokens).logits - wanted).abs().median() < 0.01


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize(
    "recipe",
    [
        "e5m2",
        "rowwise",
        f"rowwise,{AS_STORED}",
        "deepseek,scale=f16,quotient=divide",
        "rowwise,daz",
    ],
)
def test_the_compiled_cast_gives_the_emulators_codes(recipe, dtype, device):
    x = torch.randn(40, 300, device=device) * torch.logspace(-9, 3, 40, device=device)[:, None]
    x[0], x[-1, :3] = 0, torch.tensor([torch.inf, -torch.inf, torch.nan])
    x, backend = x.to(dtype), "inductor" if x.is_cuda else "eager"

    torch._dynamo.reset()
    encode = torch.compile(inputs.encode, fullgraph=True, backend=backend)
    got, wanted = (f(x, None, numerics_of(recipe)) for f in (encode, inputs.encode))
    torch.testing.assert_close(
        got.codes.float(), wanted.codes.float(), rtol=0, atol=0, equal_nan=True
    )
    assert torch.equal(got.scales, wanted.scales)


def test_a_whole_model_compiles_to_one_graph(device, launches):
    model, tokens = llama(device)
    wanted = fp8swap.freeze(model)(tokens).logits
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    assert torch.equal(compiled(tokens).logits, wanted)
    assert launches == [3, 1, 2, 1] * 4


def test_inductor_compiles_a_layer_for_any_number_of_rows(device):
    layer = frozen_copy(swapped(nn.Linear(64, 32, False, device, torch.bfloat16)))
    torch._dynamo.reset()
    compiled = torch.compile(layer, fullgraph=True, dynamic=True)
    for rows in (3, 200):
        x = torch.randn(rows, 64, device=device).bfloat16()
        assert torch.equal(compiled(x), layer(x))


@pytest.mark.parametrize("recipe", ["e4m3", "rowwise", "deepseek"])
def test_inductor_calls_cublas_as_eager_code_does(recipe, gpu):
    layer = frozen_copy(swapped(nn.Linear(512, 256, True, gpu, torch.bfloat16), recipe))
    x = torch.randn(3, 100, 512, device=gpu).bfloat16()
    torch._dynamo.reset()
    torch.testing.assert_close(
        torch.compile(layer, fullgraph=True)(x), layer(x), atol=0.01, rtol=0.01
    )


def test_a_cuda_graph_replays_on_new_inputs(gpu):
    mlp = fp8swap.freeze(llama(gpu)[0]).model.layers[0].mlp
    x, graph = torch.randn(8, 64, device=gpu).bfloat16(), torch.cuda.CUDAGraph()
    mlp(x)
    with torch.cuda.graph(graph):
        out = mlp(x)

    x.normal_()
    graph.replay()
    assert torch.equal(out, mlp(x))


def test_generation_with_a_static_cache_compiles(gpu):
    model, tokens = llama(gpu)
    options = {"max_new_tokens": 4, "pad_token_id": 0, "return_dict_in_generate": True}
    options |= {"output_logits": True, "suppress_tokens": [0, 1, 2, *range(4, 96)]}
    wanted = fp8swap.freeze(model).generate(tokens, **options).logits
    got = model.generate(tokens, **options, cache_implementation="static").logits
    torch.testing.assert_close(got, wanted, atol=0.05, rtol=0)


@pytest.mark.parametrize("recipe", ["rowwise", f"rowwise,{AS_STORED}", "e5m2,block=row"])
def test_the_fused_activation_gives_the_same_codes_for_every_gate(recipe, gpu):
    from fp8swap._deploy.freezing.gated import encode_gated

    gate = torch.arange(-(2**15), 2**15, device=gpu).short().view(torch.bfloat16)
    for width in (1, 64):  # with one value in a row, the scale shows all its bits
        gate = gate.view(-1, width)
        up = torch.ones_like(gate) if width == 1 else torch.randn_like(gate)
        codes, scales = encode_gated(gate, up, None, recipe)
        wanted = inputs.encode(functional.silu(gate) * up, None, numerics_of(recipe))
        assert torch.equal(scales, wanted.scales)
        torch.testing.assert_close(
            codes.float(), wanted.codes.float(), rtol=0, atol=0, equal_nan=True
        )


@pytest.mark.parametrize("recipe", ["e4m3", "e4m3,block=head", "rowwise", "deepseek"])
@pytest.mark.parametrize("batches", [1, 6])
def test_native_products_give_the_bits_of_hopper(recipe, batches, gpu):
    a, b = torch.randn(batches, 150, 270, device=gpu), torch.randn(batches, 270, 77, device=gpu)
    got, wanted = (fp8swap.matmul(a, b, f"{recipe},accum={x}") for x in ("native", "hopper"))
    assert torch.equal(got, wanted)


@pytest.mark.parametrize(
    "write",
    [
        "layer.weight.data += 1",
        "layer.weight += 1",
        "layer.weight.data = ones",
        "layer.weight.copy_(ones)",
        "layer.weight[0] = 1",
        "layer.weight.T.detach().view(-1, 4, 4)[0].zero_()",
        "layer.weight.data.addmm_(ones, ones)",
        "nn.init.zeros_(layer.weight)",
        "torch.add(ones, 1, out=layer.weight.data)",
    ],
)
def test_a_write_to_a_frozen_weight_is_refused(write):
    layer = frozen_copy(swapped(nn.Sequential(nn.Linear(16, 16))))[0]
    with pytest.raises(RuntimeError, match="cannot be changed"):
        exec(write, {"layer": layer, "ones": torch.ones(16, 16), "torch": torch, "nn": nn})
    assert torch.equal(layer.weight.clone().mul_(2), layer.weight.decode() * 2)


@pytest.mark.parametrize("options", [{}, {"strict": False}, {"assign": True}])
def test_a_state_in_another_format_is_refused(options):
    recipes = "a=e4m3,b=e5m2", "e4m3"
    saved, other = (frozen_copy(swapped(nn.Sequential(nn.Linear(16, 16)), r)) for r in recipes)
    with pytest.raises(RuntimeError, match=r"0\.weight holds torch\.float8_e5m2 codes"):
        other.load_state_dict(saved.state_dict(), **options)
