"""Patches that run as they are, reach into installed packages, and suit a project's linters.

Each is judged by the project's own script in a plain Python, and by ruff.
"""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from support import LIBRARY, commit_all, fp8swap, git, read_tree, run, scan, write_tree

PROJECT = {
    "pyproject.toml": """\
        [tool.ruff]
        line-length = 80

        [tool.ruff.lint]
        select = ["E", "F", "I", "W"]
        """,
    "net.py": """\
        import math

        from blocks import Attention, Mlp
        from torch import nn


        class Block(nn.Module):
            def __init__(self, width):
                super().__init__()
                self.attn, self.mlp = Attention(width), Mlp(width)

            def forward(self, x):
                return self.mlp(self.attn(x)) * math.sqrt(2)


        class Net(nn.Module):
            def __init__(self, width=32):
                super().__init__()
                self.blocks = nn.Sequential(Block(width), Block(width))
                self.head = nn.Linear(in_features=width, out_features=4, bias=False)

            def forward(self, x):
                return self.head(self.blocks(x))
        """,
    "main.py": """\
        import torch

        from net import Net

        torch.manual_seed(0)
        model, x = Net(), torch.randn(2, 8, 32)


        def evaluate():
            return {"loss": model(x).square().mean().item()}


        def calibrate():
            model(x * 2)


        if __name__ == "__main__":
            print("loss:", evaluate()["loss"])
        """,
}


@pytest.fixture
def library(tmp_path, monkeypatch):
    folder = write_tree(tmp_path / "site-packages", LIBRARY)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(folder), *sys.path[1:]]))
    return folder


@pytest.fixture
def repository(tmp_path, library):
    return commit_all(write_tree(tmp_path / "repository", PROJECT))


def python(folder, *arguments, **variables):
    command = [sys.executable, *(arguments or ["main.py"])]
    environment = os.environ | variables
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def own_loss(folder, **variables):
    done = python(folder, **variables)
    assert done.returncode == 0, done.stderr
    return float(done.stdout.split()[-1])


def complaints(folder):
    return python(folder, "-m", "ruff", "check", "--quiet", "--no-cache").stdout


def last_run():
    listed = [json.loads(line) for line in fp8swap("runs", "--json").out.splitlines()]
    return json.loads(fp8swap("runs", listed[-1]["number"], "--json").out)


def test_a_branch_reaches_an_installed_package_and_runs_as_it_is(repository, library):
    flags = repository, "--eval", repository / "main.py", "--device", "cpu"
    original, installed = read_tree(repository), read_tree(library)
    assert complaints(repository) == ""

    choice = "--select", "all", "--rule", "blocks.0.mlp.*=e5m2,amax=static"
    done = fp8swap("patch", *flags, *choice, "--branch", "fp8")
    result = last_run()
    assert "matches no layer" not in done.err
    assert result["flops_emulated"] == 1

    git(repository, "switch", "--quiet", "fp8")
    loss = result["metrics"]["loss"]
    assert own_loss(repository) == loss["patched"] != loss["baseline"]
    assert own_loss(repository, FP8SWAP="off") == loss["baseline"]
    assert "Verified" in git(repository, "log", "-1")
    assert "weights are untrained" in git(repository, "log", "-1")
    assert complaints(repository) == ""
    assert read_tree(library) == installed

    # The swaps read back as on, and do not act in the baseline.
    assert run(*flags, "--select", "on:yes")["metrics"]["loss"]["baseline"] == loss["baseline"]
    fp8swap("patch", repository, "--revert", "--select", "path:blocks kind:matmul")
    swapped = {site["id"] for site in scan(repository) if site["recipe"]}
    assert "blocks/parts.py:Attention.__init__:linear:1" in swapped
    assert not any(":matmul:" in each for each in swapped)

    # A copy knows nothing of the package, and still reverts.
    copy = shutil.copytree(repository, repository.with_name("copy"))
    fp8swap("patch", copy, "--revert")
    assert read_tree(copy).items() >= original.items()


@pytest.mark.slow
def test_a_command_shows_the_sites_that_ran_and_another_version_is_named(repository, library):
    flags = "--device", "cpu", "--", "python", "main.py"
    found = [
        json.loads(line)
        for line in fp8swap("scan", "--json", ".", *flags, cwd=repository).out.splitlines()
    ]
    ids = {site["id"] for site in found}
    assert "blocks/parts.py:Attention.forward:matmul:0" in ids
    assert not any("unused" in each for each in ids)

    fp8swap("patch", ".", "--write", *flags, cwd=repository)
    parts = library / "blocks" / "parts.py"
    parts.write_text(parts.read_text().replace("torch.bmm(scores, x)", "scores @ x"))
    assert "blocks.parts lacks `torch.bmm(scores, x)`" in python(repository).stderr


def test_the_apply_style_does_nothing_unless_asked(repository):
    flags = repository, "--eval", repository / "main.py", "--device", "cpu", "--style", "apply"
    original = read_tree(repository)
    done = fp8swap("patch", *flags, "--rule", "blocks.1.*=e4m3,amax=static", "--branch", "fp8")
    assert re.search(r"parts.py:\d+: this matmul is left as it is: the apply style", done.err)

    loss = last_run()["metrics"]["loss"]
    git(repository, "switch", "--quiet", "fp8")
    assert own_loss(repository, FP8SWAP_PLAN="fp8swap.plan.json") == loss["patched"]
    assert own_loss(repository) == loss["baseline"] != loss["patched"]
    assert (
        python(repository, "-c", "import main, sys; print('fp8swap' in sys.modules)").stdout
        == "False\n"
    )
    assert complaints(repository) == ""

    fp8swap("patch", repository, "--revert")
    (repository / "fp8swap.calibration.safetensors").unlink()
    assert read_tree(repository) == original


@pytest.mark.slow
def test_the_apply_style_follows_a_model_that_a_package_builds(tmp_path, library):
    script = PROJECT["main.py"].replace(
        "\n        from net import Net", "        from blocks import Mlp"
    )
    folder = write_tree(
        tmp_path / "script",
        {"main.py": script.replace("model, x = Net(), ", "model = Mlp(32)\n        x = ")},
    )
    flags = "--style", "apply", "--device", "cpu", "--", "python", "main.py"
    original = read_tree(folder)

    fp8swap("patch", ".", "--write", *flags, cwd=folder)
    assert "fp8swap.apply(model, " in (folder / "main.py").read_text()
    assert (
        own_loss(folder, FP8SWAP_PLAN="fp8swap.plan.json")
        == last_run()["metrics"]["loss"]["patched"]
    )
    fp8swap("patch", folder, "--revert")
    assert read_tree(folder) == original


def test_git_applies_the_apply_style_that_no_run_has_placed(project):
    fp8swap("patch", project, "--style", "apply", "-o", project.parent / "out.patch")
    git(commit_all(project), "apply", project.parent / "out.patch")
    code = "from model import Net; print(Net())"
    assert "fp8=e4m3" in python(project, "-c", code, FP8SWAP_PLAN="fp8swap.plan.json").stdout


@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        ("assert type(net.proj) is torch.nn.Linear", "failed in a fresh process"),
        ("x = x * (1 + (type(net.proj) is torch.nn.Linear))", "gave another result"),
    ],
)
def test_a_patch_that_does_not_hold_by_itself_is_not_kept(project, trouble, said):
    check = project / "check.py"
    check.write_text(check.read_text().replace("\n\n\ndef", f"\n{trouble}\n\n\ndef"))
    before = read_tree(commit_all(project))

    for keeping in (["--write"], ["--branch", "fp8"]):
        assert said in fp8swap("patch", project, "--eval", check, *keeping, status=1).err
    assert read_tree(project) == before
    assert git(project, "branch", "--list", "fp8") == ""


@pytest.mark.parametrize(
    "training",
    [
        "net.load_state_dict(net.state_dict())",
        "torch.optim.SGD(net.parameters()).step()",
        "net.proj.weight.data += torch.ones(16, 16, device=device)",
    ],
)
def test_weights_that_were_loaded_or_trained_are_not_called_untrained(project, training):
    check = project / "check.py"
    check.write_text(check.read_text().replace("\n\n\ndef", f"\n{training}\n\n\ndef"))
    assert "untrained" not in run(project, "--eval", check)


@pytest.mark.parametrize(
    ("settings", "limit"),
    [
        ({".flake8": "[flake8]\nmax_line_length = 70\n"}, 70),
        ({"setup.cfg": "[flake8]\nignore = E1\n"}, 79),
        ({"pyproject.toml": "[tool.black]\nline-length = 72  # why\n"}, 72),
        ({".editorconfig": "[*.md]\nmax_line_length = 9\n[*.py]\nmax_line_length = 75\n"}, 75),
    ],
)
def test_the_line_limit_is_the_projects(settings, limit, tmp_path):
    lines = [f"a = nn.Linear({'w' * width})\n" for width in range(limit - 45, limit - 14)]
    write_tree(tmp_path, settings | {"src/model.py": "".join(lines)})
    fp8swap("patch", tmp_path, "--write")
    assert max(map(len, (tmp_path / "src" / "model.py").read_text().splitlines())) == limit


def test_adds_of_counters_are_not_likely(tmp_path):
    source = """\
        def pack(row, doc, pos, remaining, x, table, bias):
            row[pos : pos + remaining] = doc[:remaining]
            pos += remaining
            x = table[x]
            weights = sum(p.numel() for p in table)
            print(weights + doc)
            return x + bias
        """
    sites = scan(write_tree(tmp_path, {"a.py": source}))
    assert [site["text"] for site in sites if site["status"] == "likely"] == ["x + bias"]
