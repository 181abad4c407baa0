"""Rules in patched code and through `apply`: each layer gets its own recipe, however it is run."""

import copy
import json
import pickle
import runpy
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

import fp8swap
from fp8swap import Rule, Rules, quantize, swap
from support import CASES, drive, run, write_tree
from support import fp8swap as program

TRACES_SCOPES = torch.__version__ >= "2.6"
RULES = Rules("e4m3", Rule("blocks.*", "e5m2"), Rule("blocks.1", "none"), Rule("a, [*]", "mxfp4"))
RECIPES = {"blocks.0": "e5m2", "blocks.1": "none", "blocks.2": "e5m2", "a, *": "mxfp4", "A": "e4m3"}


def free_product(x, weight, recipe):
    return fp8swap.matmul(x, weight, recipe=recipe)


class Block(nn.Module):
    def __init__(self, recipe):
        super().__init__()
        self.recipe, self.proj = recipe, swap(nn.Linear, recipe)(8, 8)
        self.weight = nn.Parameter(torch.randn(8, 8))

    def forward(self, x):
        return free_product(self.proj.forward(x), self.weight, self.recipe)

    def by_hand(self, x, recipe):
        y = F.linear(quantize(x, recipe), quantize(self.proj.weight, recipe), self.proj.bias)
        return quantize(y, recipe) @ quantize(self.weight, recipe, axis=0)


class Net(nn.Module):
    def __init__(self, recipe=RULES):
        super().__init__()
        self.blocks = nn.ModuleList(Block(recipe) for _ in range(3))
        self.add_module("a, *", Block(recipe))
        self.A = Block(recipe)

    def forward(self, x):
        for block in (*self.blocks, getattr(self, "a, *"), self.A):
            x = block.forward(x)
        return x

    def by_hand(self, x, recipes=RECIPES):
        for path, recipe in recipes.items():
            x = self.get_submodule(path).by_hand(x, recipe)
        return x


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_rules_hold_in_direct_calls_and_in_copies(mode, device):
    net, x = Net().to(device), torch.randn(4, 8, device=device)
    with mode():
        for each in (net, copy.deepcopy(net), pickle.loads(pickle.dumps(net))):
            assert torch.equal(each.forward(x), net.by_hand(x))


@pytest.mark.skipif(torch.__version__ < "2.5", reason="needs PyTorch 2.5")
def test_a_whole_model_loads_under_weights_only_with_its_own_classes_allowed(tmp_path):
    net, x = Net(), torch.randn(4, 8)
    wanted = net(x)
    assert torch.equal(wanted, net.by_hand(x))
    torch.save(net, tmp_path / "net.pt")
    with torch.serialization.safe_globals([Net, Block, nn.ModuleList, set]):
        assert torch.equal(torch.load(tmp_path / "net.pt", weights_only=True)(x), wanted)


@pytest.mark.parametrize("wrap", [nn.DataParallel, torch.compile])
def test_paths_leave_out_the_names_of_wrappers(wrap):
    net, x = Net(), torch.randn(4, 8)
    fp8swap.bind(wrap(net))
    assert torch.equal(net(x), net.by_hand(x))


def test_rules_hold_without_bind_under_any_wrapper(tmp_path):
    outcomes = drive("unbound.py", tmp_path / "store", env={"GLOO_SOCKET_IFNAME": "lo"})
    assert "If it is meant for '0', call fp8swap.bind()" in outcomes.pop("another root")
    assert outcomes == dict.fromkeys(["ddp", "fsdp", "peft", "compile", "gc.freeze"], True)


@pytest.mark.skipif(not TRACES_SCOPES, reason="needs PyTorch 2.6")
@pytest.mark.parametrize(
    ("recipe", "recipes", "backend"),
    [
        (RULES, RECIPES, "inductor"),
        ("e5m2,only=BLOCKS|a,skip=*.1", {**RECIPES, "a, *": "none", "A": "e5m2"}, "aot_eager"),
    ],
)
def test_rules_compile_as_one_graph(recipe, recipes, backend, device):
    net, x = fp8swap.bind(Net(recipe).to(device)), torch.randn(4, 8, device=device)
    with torch.no_grad():
        got = torch.compile(net, fullgraph=True, backend=backend)(x)
        torch.testing.assert_close(got, net.by_hand(x, recipes))


@pytest.mark.skipif(not TRACES_SCOPES, reason="needs PyTorch 2.6")
def test_blocks_with_the_same_recipes_share_a_graph():
    blocks, graphs = nn.Sequential(*[Block(RULES) for _ in range(12)]), []
    net, x = fp8swap.bind(nn.ModuleDict({"blocks": blocks})), torch.randn(4, 8)

    def keep(graph, _):
        graphs.append(graph)
        return graph

    torch.compiler.reset()
    with torch.no_grad():
        for i, block in enumerate(net.blocks):
            got = torch.compile(block, fullgraph=True, backend=keep)(x)
            assert torch.equal(got, block.by_hand(x, "none" if i == 1 else "e5m2"))
    assert len(graphs) == 2


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_repeats_the_noise(reentrant, device):
    net = fp8swap.bind(Net("e4m3,round=stochastic,grad=e5m2").to(device))
    x = torch.randn(4, 8, device=device, requires_grad=True)

    def gradients(call):
        fp8swap.rewind()
        net.zero_grad()
        call(net.A, call(net.blocks[0], x)).square().sum().backward()
        return [net.blocks[0].weight.grad, net.A.proj.weight.grad, net(x)]

    plain = gradients(lambda block, y: block(y))
    again = gradients(lambda block, y: checkpoint(block, y, use_reentrant=reentrant))
    assert all(map(torch.equal, plain, again))


def test_a_pickle_of_the_first_release_gives_the_same_bits():
    script = "import model, torch; net, x, want = torch.load('net.pt', weights_only=False)"
    script += "\nfor _ in range(2): torch.testing.assert_close(net(x), want, rtol=0, atol=0)"
    subprocess.run([sys.executable, "-Bc", script], check=True, cwd=CASES / "pickle-1")


MODEL = """\
import torch
from torch import nn

class Half(nn.Linear):
    def forward(self, x):
        return super().forward(x) / 2

def make():
    return nn.Linear(16, 16)

class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.feed = nn.Sequential(nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 16))
        self.mix, self.other = Half(16, 16), make()
        self.out = nn.Linear(16, 16)

    def forward(self, x):
        return x + self.out(self.other(self.mix(self.feed(x))))

class Net(nn.Sequential):
    def __init__(self):
        super().__init__(*[Block() for _ in range(30)])

    def unused(self, x):
        return x @ x

torch.manual_seed(0)
net, x = Net().eval(), torch.randn(8, 16)
"""

EVALUATOR = """\
import torch
from model import net, x

wrapped = torch.nn.DataParallel(net)

@torch.no_grad()
def evaluate():
    return wrapped(x).double().sum()
"""


def test_150_rules_equal_an_emulation_by_hand_warm_verified_and_applied(tmp_path):
    project = write_tree(tmp_path, {"model.py": MODEL, "check.py": EVALUATOR})
    by_hand, applied = (runpy.run_path(project / "model.py", run_name="model") for _ in range(2))
    layers = {p: m for p, m in by_hand["net"].named_modules() if isinstance(m, nn.Linear)}
    formats = ["e4m3", "e5m2", "e3m2", "e2m3", "e3m4", "e4m3fnuz"]
    blocks = ["tensor", "row", "1x2", "1x4", "1x8"]
    roundings = ["even", "away", "zero", "up", "trunc"]
    recipes = [f"{f},block={b},round={r}" for f in formats for b in blocks for r in roundings]

    rules = []
    for (path, layer), recipe in zip(layers.items(), recipes, strict=True):
        layer.weight.data = quantize(layer.weight.data, recipe)
        layer.register_forward_pre_hook(lambda _, args, recipe=recipe: quantize(args[0], recipe))
        rules += ["--rule", f"{path}={recipe}"]
    want = by_hand["net"](by_hand["x"]).double().sum().item()

    plan = tmp_path / "plan.json"
    result = run(
        "--eval", project / "check.py", "--device", "cpu", "--verify", "--save-plan", plan, *rules
    )
    assert (result["metrics"]["value"]["patched"], result["verified"]) == (want, True)

    with pytest.warns(UserWarning, match="did not run .*Net.unused:matmul:0"):
        net = fp8swap.apply(applied["net"], plan)
    assert net(applied["x"]).double().sum().item() == want


@pytest.fixture
def planned(tmp_path, monkeypatch):
    """The model, and a function that saves a plan without a run."""
    project = write_tree(tmp_path, {"model.py": MODEL})
    monkeypatch.syspath_prepend(project)
    monkeypatch.delitem(sys.modules, "model", raising=False)

    def save(*options):
        program("patch", project, "--save-plan", tmp_path / "plan.json", *options)
        return tmp_path / "plan.json"

    yield __import__("model").net, save
    del sys.modules["model"]


def recipes_of(block):
    found = {path: getattr(layer, "fp8_recipe", None) for path, layer in block.named_modules()}
    return {path: rules.recipe for path, rules in found.items() if isinstance(rules, Rules)}


def test_apply_finds_layers_from_the_source_and_replaces_an_earlier_plan(planned):
    net, save = planned
    fp8swap.apply(net, save("--select", "id:model.py:Block.__init__:linear:1"))
    assert recipes_of(net[7]) == {"feed.2": "e4m3"}

    plan = save(
        "--select", "Half", "--select", "id:model.py:Block.__init__:linear:2", "--recipe", "e5m2"
    )
    assert recipes_of(fp8swap.apply(net, plan)[7]) == {"mix": "e5m2", "out": "e5m2"}

    x = torch.randn(2, 16)
    assert torch.equal(pickle.loads(pickle.dumps(net))(x), net(x))


def with_paths(plan, paths):
    stored = json.loads(plan.read_text())
    stored["sites"][0]["paths"] = paths
    plan.write_text(json.dumps(stored))
    return plan


def test_apply_takes_the_recorded_layers_and_not_those_that_the_source_suggests(planned):
    net, save = planned
    for block in net:
        block.out, block.other = block.other, block.out

    plan = save("--select", "id:model.py:Block.__init__:linear:2")
    fp8swap.apply(net, with_paths(plan, [f"{block}.other" for block in range(30)]))
    assert recipes_of(net[7]) == {"other": "e4m3"}


def test_apply_reads_the_source_for_layers_that_the_baseline_never_ran(planned):
    net, save = planned
    fp8swap.apply(
        net, with_paths(save("--select", "id:model.py:Block.__init__:linear:2"), ["0.out"])
    )
    assert recipes_of(net[0]) == recipes_of(net[7]) == {"out": "e4m3"}


def test_apply_refuses_by_name_and_changes_nothing(planned, tmp_path):
    net, save = planned
    with pytest.raises(
        ValueError, match=r"(?s)make:linear:0 .* only a run.*unused:matmul:0 .* patch"
    ):
        fp8swap.apply(net, save())
    assert recipes_of(net) == {}

    with pytest.warns(UserWarning, match=r"'7.uot' matches no layer. The nearest are 7.out"):
        fp8swap.apply(net, save("--select", "Block kind:linear", "--rule", "7.uot=none"))
    with pytest.raises(ValueError, match=r"No site of .* is in this Linear"):
        fp8swap.apply(nn.Linear(2, 2), tmp_path / "plan.json")

    (tmp_path / "plan.json").write_text(json.dumps({"format": "fp8swap-plan", "version": 99}))
    with pytest.raises(ValueError, match="newer fp8swap"):
        fp8swap.apply(net, tmp_path / "plan.json")


OWN_WEIGHTS = """\
import torch
from torch import nn

def grouped(x, weight):
    return torch._grouped_mm(x, weight.mT, offs=torch.tensor([3, 8], dtype=torch.int32))

class Part(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.left = (nn.Parameter(torch.randn(16, 16)) for _ in range(3))
        self.experts, self.bias = nn.Parameter(torch.randn(2, 16, 16)), nn.Parameter(torch.ones(16))

    def forward(self, x):
        x = torch.addmm(self.bias, x, self.first) @ self.second.T
        return grouped(torch.addmm(self.bias, x, self.left), self.experts).tanh()

torch.manual_seed(0)
net, x = nn.Sequential(Part(), Part(), Part()), torch.randn(8, 16)
"""


@pytest.mark.skipif(torch.__version__ < "2.10", reason="needs grouped_mm on the CPU")
@torch.no_grad()
def test_apply_reaches_products_with_a_modules_own_weights(tmp_path):
    project = write_tree(tmp_path, {"model.py": OWN_WEIGHTS, "check.py": EVALUATOR})
    choice = ["--select", "kind:matmul -self.left", "--rule", "1=e5m2", "--rule", "2=none"]
    plan = tmp_path / "plan.json"
    result = run("--eval", project / "check.py", "--device", "cpu", "--save-plan", plan, *choice)
    assert len(result["sites"]) == 3

    model = runpy.run_path(project / "model.py", run_name="model")
    net, x = fp8swap.apply(fp8swap.apply(model["net"], plan), plan), model["x"]
    compiled = torch.compile(net[0], backend="eager")
    for each in (net, copy.deepcopy(net)):
        assert each(x).double().sum().item() == result["metrics"]["value"]["patched"]
    torch.testing.assert_close(compiled(x), net[0](x))


@pytest.mark.parametrize("case", json.loads((CASES / "globs.json").read_text()), ids=repr)
def test_a_glob_matches_as_it_does_in_the_program(case):
    rule = fp8swap.Rule(case["glob"], "none", case.get("ignore_case", False))
    assert rule.matches(case["path"]) == case["matches"]
