"""Commands that train: their steps, seeds and curves, the blame, and the hand-over to torchao."""

import json
import os
import subprocess
import sys
import textwrap

import pytest
import torch
from torch import nn

from fp8swap import quantize
from support import ROOT, drive, fp8swap, run, slow_after, write_tree
from trainers import JUMP, LETTERS, START

TRAIN = "--", "python", "train.py"


def script(folder, text):
    return write_tree(folder / "project", {"train.py": text})


def layers_of(result):
    return {layer["path"]: layer for site in result["sites"] for layer in site["layers"]}


def test_a_first_delta_runs_the_script_twice_and_a_later_plan_once(tmp_path):
    def count(*options):
        (tmp_path / "cache/runs").write_text("")
        result = run(*options, *TRAIN, cwd=project, env=env)
        return result, len((tmp_path / "cache/runs").read_text())

    (tmp_path / "cache").mkdir()
    env = {"RUNS": str(tmp_path / "cache/runs"), "TORCH_HOME": str(tmp_path / "cache")}
    rate = 'torch.optim.Adam(model.parameters(), float(open("rate").read()))'
    project = script(tmp_path, LETTERS.replace("torch.optim.Adam(model.parameters(), 0.01)", rate))
    (project / "rate").write_text("0.01")

    first, runs = count()
    assert runs == 2 and first["recipe"] == "te-current" and first["flops_emulated"] == 1
    assert first["training"]["steps"] == 100 and first["training"]["verdict"] != "worse"
    assert first["metrics"]["loss"]["patched"] == pytest.approx(first["training"]["patched"][0][-1])
    assert not first["gain"] and "outline" not in first

    later, runs = count("--recipe", "ao-rowwise-hp")
    assert runs == 1 and later["training"]["baseline"] == first["training"]["baseline"]
    assert later["flops_emulated"] == pytest.approx(2 / 3)

    (project / "rate").write_text("0.001")
    changed, runs = count("--select", "none")
    assert runs == 2 and changed["training"]["baseline"] != first["training"]["baseline"]
    assert changed["training"]["baseline"] == changed["training"]["patched"]


@pytest.mark.slow
def test_a_kept_baseline_is_dropped_when_data_that_python_never_opened_changes(tmp_path):
    reads = (
        'import subprocess\ntorch.manual_seed(int(subprocess.getoutput("cat seed")))\nfrom pydoc'
    )
    project, curves = script(tmp_path, LETTERS.replace("from pydoc", reads)), []
    for seed in "12":
        (project / "seed").write_text(seed)
        curves.append(run("--select", "none", "--steps", 3, *TRAIN, cwd=project)["training"])
    assert curves[0]["baseline"] != curves[1]["baseline"] == curves[1]["patched"]


def test_steps_stop_it_and_seeds_vary_what_the_script_seeds_itself(tmp_path):
    ending = LETTERS.replace("range(100)", "range(10**9)")
    result = run("--steps", 12, "--seeds", 2, *TRAIN, cwd=script(tmp_path, ending))
    before, after = result["training"]["baseline"], result["training"]["patched"]
    assert [len(curve) for curve in before + after] == [12] * 4
    assert abs(before[0][0] - before[1][0]) > 5 * abs(before[1][0] - after[1][0]) > 0
    assert list(result["metrics"]) == ["training.loss"]


@pytest.mark.slow
def test_steps_need_a_command_that_trains(tmp_path):
    project = script(
        tmp_path, START + "print('loss:', nn.Linear(2, 2)(torch.ones(2)).sum().item())"
    )
    assert (
        "never called backward()" in fp8swap("run", "--steps", 3, *TRAIN, cwd=project, status=1).err
    )


# Accumulation, loss scaling with a skipped step, checkpointing and two optimizers, on two ranks.
INTRICATE = """
    import json
    from torch import distributed
    from torch.utils.checkpoint import checkpoint

    distributed.init_process_group("gloo")
    model = nn.Sequential(nn.Linear(16, 16), nn.Linear(16, 16))
    if sys.argv[1] == "fsdp":
        from torch.distributed.fsdp import fully_shard
        wrapped = fully_shard(model, mesh=distributed.device_mesh.init_device_mesh("cpu", (2,)))
    else:
        wrapped = nn.parallel.DistributedDataParallel(model)
    optimizers = [torch.optim.SGD(part.parameters(), 0.1) for part in model]
    scaler = torch.amp.GradScaler("cpu", enabled=sys.argv[1] == "ddp")
    torch.manual_seed(distributed.get_rank())

    for step in range(1000):
        total = torch.zeros(())
        for _ in range(3):
            x = torch.randn(8, 16, requires_grad=True)
            loss = checkpoint(lambda y: y.square().mean(), wrapped(x), use_reentrant=True) / 3
            scaler.scale(loss).backward()
            total += loss.detach()
        if step == 2 and scaler.is_enabled():
            for part in model:
                part.weight.grad.fill_(torch.inf)
        distributed.all_reduce(total)
        if distributed.get_rank() == 0:
            print(json.dumps({f"mean{step}": total.item() / 2}))
        for optimizer in optimizers:
            scaler.step(optimizer)
            optimizer.zero_grad()
        scaler.update()
"""


@pytest.mark.parametrize("wrapper", slow_after(1, ["ddp", "fsdp"]))
def test_the_curve_is_the_scripts_own_mean_loss(tmp_path, wrapper):
    launch = (
        "python",
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    )
    patterns = [word for n in range(5) for word in ("--metric", f'mean{n}": (?P<mean{n}>[0-9.]+)')]
    project = script(tmp_path, START + textwrap.dedent(INTRICATE))
    result = run("--steps", 5, *patterns, "--", *launch, "train.py", wrapper, cwd=project)
    for name in ("baseline", "patched"):
        printed = [result["metrics"][f"mean{n}"][name] for n in range(5)]
        assert result["training"][name] == [pytest.approx(printed, rel=1e-5)]
    assert result["training"]["baseline"] != result["training"]["patched"]


def test_a_compiled_step_is_audited_layer_by_layer(tmp_path):
    compiling = 'model = torch.compile(model, backend="aot_eager", fullgraph=True)\noptimizer ='
    project = script(tmp_path, LETTERS.replace("optimizer =", compiling))
    compiled = run("--steps", 26, *TRAIN, cwd=project)
    (before,), (after,) = compiled["training"]["baseline"], compiled["training"]["patched"]
    assert after == pytest.approx(before, 0.05) and not set(after) & set(before)
    assert [each["step"] for each in layers_of(compiled)["6"]["products"]] == [1, 5, 25]


def test_the_figures_of_a_product_are_those_of_plain_pytorch(tmp_path):
    code = """
        model = nn.Sequential(nn.Linear(32, 32, bias=False))
        x, gradient = torch.randn(64, 32, requires_grad=True), torch.rand(64, 32) ** 8
        (model(x) * gradient).sum().backward()
        torch.optim.SGD(model.parameters(), 0).step()
    """
    project = script(tmp_path, START + textwrap.dedent(code))
    (found,) = layers_of(run("--recipe", "none,grad=e2m1", *TRAIN, cwd=project))["0"]["products"]

    torch.manual_seed(0)
    weight = nn.Linear(32, 32, bias=False).weight.detach()
    x, gradient = torch.randn(64, 32), torch.rand(64, 32) ** 8
    rounded = quantize(gradient, "e2m1")
    assert found["fprop"]["error"] == 0
    for name, product in {"dgrad": lambda g: g @ weight, "wgrad": lambda g: g.T @ x}.items():
        error = (product(rounded) - product(gradient)).norm() / product(gradient).norm()
        assert found[name]["error"] == pytest.approx(float(error), 1e-3)
        assert found[name]["flushed"] == pytest.approx(float((rounded == 0).float().mean()), 1e-3)

    # What is flushed is all positive, so the rows of the input's gradient share an offset.
    offset = ((rounded - gradient) @ weight).mean(0).norm() * 8 / (gradient @ weight).norm()
    assert found["dgrad"]["bias"] == pytest.approx(float(offset), 0.2)


@pytest.fixture(scope="module")
def letters(tmp_path_factory):
    """Options under which the tests share one kept baseline."""
    home = tmp_path_factory.mktemp("letters")
    env = {"XDG_STATE_HOME": str(home / "state"), "XDG_CONFIG_HOME": str(home / "config")}
    return {"cwd": script(home, LETTERS), "env": env | {"PYTEST_CURRENT_TEST": ""}}


def offered_cure(text):
    return text.split("again with --recipe ")[1].strip()


@pytest.mark.parametrize(
    ("recipe", "blame", "cure"),
    slow_after(
        1,
        [
            ("e4m3,grad=e4m3,grad.block=none", "Underflow in dgrad", "e4m3,grad=e4m3"),
            ("none,grad=e2m1", "Biased rounding in dgrad of layer 6", "grad=e2m1,round=stochastic"),
            ("nvfp4,grad=e2m1", "Biased rounding in", "scale=e4m3,grad.round=stochastic"),
        ],
    ),
)
def test_a_run_that_diverges_is_blamed_and_cured(letters, recipe, blame, cure):
    budget = "--budget", "training.loss=5%"
    text = fp8swap("run", "--recipe", recipe, *budget, *TRAIN, **letters, status=3).out
    assert "Verdict: worse from step" in text and blame in text
    assert offered_cure(text).endswith(cure)

    cured = run("--recipe", offered_cure(text), *budget, *TRAIN, **letters)
    assert cured["training"]["verdict"] != "worse"


def test_a_spike_from_a_delayed_scale_is_blamed_and_cured(tmp_path):
    project = script(tmp_path, JUMP)
    text = fp8swap("run", "--recipe", "te-hybrid", *TRAIN, cwd=project).out
    assert "spiked at step 41. A delayed scale lags in fprop of layer 0" in text

    cured = run("--recipe", offered_cure(text), "--verify", *TRAIN, cwd=project)
    assert cured["training"]["spike_at"] is None and cured["verified"]


def test_harm_from_before_the_first_update_is_blamed_on_the_forward_pass(tmp_path):
    code = JUMP.replace("(8 if step == 40 else 1)", "1").replace(
        "parameters(), 1.0", "parameters(), 0.01"
    )
    code = code.replace("y = x @ teacher", "y = x @ teacher * 0.01 + fitted(x.numpy())")
    fitted = """\
w, b, v, c = (each.detach().numpy().copy() for each in model.parameters())
fitted = lambda x: torch.tensor((x.dot(w.T) + b).dot(v.T) + c)
"""
    project = script(tmp_path, code.replace("for step", fitted + "for step"))
    text = fp8swap("run", *TRAIN, cwd=project).out
    assert "Verdict: worse" in text and "Rounding noise in fprop" in text


@pytest.mark.slow
def test_a_script_that_gives_up_at_a_nan_still_has_a_verdict(tmp_path):
    code = JUMP.replace("    optimizer.step()", "    optimizer.step()\n    assert loss.isfinite()")
    result = run("--recipe", "te-hybrid,margin=1,overflow=ieee", *TRAIN, cwd=script(tmp_path, code))
    assert result["training"]["verdict"] == "worse" and result["training"]["parts_at"] <= 41


def test_torchao_computes_what_its_exported_configurations_were_measured_with(letters, tmp_path):
    arguments = []
    recipes = "te-current", "ao-rowwise", "ao-rowwise-hp", "te-current,dgrad=none"
    for number, recipe in enumerate(recipes):
        arguments += [recipe, tmp_path / f"config{number}.py"]
        choice = "--recipe", recipe, "--rule", "4=none"
        fp8swap("export", "--torchao", *choice, "-o", arguments[-1], *TRAIN, **letters)

    path = os.pathsep.join([str(ROOT / "build/torchao"), *sys.path])
    for found in drive("float8_training.py", *arguments, env={"PYTHONPATH": path}).values():
        assert max(found["errors"]) < 1e-5 and found["converted"] == ["2", "6"]

    delayed = "export", "--torchao", "--recipe", "te-hybrid"
    assert "try --recipe te-current" in fp8swap(*delayed, *TRAIN, **letters, status=1).err


def test_torchao_on_a_gpu_stays_in_the_band_of_the_emulation(tmp_path, gpu):
    pytest.importorskip("torchao")
    code = LETTERS.replace("optimizer =", "model, text = model.cuda(), text.cuda()\noptimizer =")
    code = code.replace(
        "for step",
        'torch.autocast("cuda", torch.bfloat16, cache_enabled=False).__enter__()\nfor step',
    )
    project = script(tmp_path, code)
    emulated = torch.tensor(run("--seeds", 3, *TRAIN, cwd=project)["training"]["patched"])
    fp8swap("export", "--torchao", "-o", project / "float8.py", *TRAIN, cwd=project)

    real = code.replace("optimizer =", "import float8\nmodel = float8.convert(model)\noptimizer =")
    real = real.replace("    optimizer.step()", "    optimizer.step()\n    print(loss.item())")
    printed = subprocess.check_output([sys.executable, "-c", real], cwd=project, text=True)
    curve = torch.tensor(list(map(json.loads, printed.splitlines()[:100])))
    means, real_means = emulated.unflatten(1, (-1, 20)).mean(2), curve.view(-1, 20).mean(1)
    print(means, real_means)
    assert ((real_means - means[0]).abs() < means.amax(0) - means.amin(0)).all()
