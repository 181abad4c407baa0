"""Helpers for the tests that drive the real program."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).resolve().parent.parent
CASES = ROOT / "tests" / "cases"
PROGRAM = Path(os.environ.get("FP8SWAP_PROGRAM", ROOT / "build" / "fp8swap"))

# PyTorch 2.4 breaks the graph at an operator on one of our objects, as docs/patches.md says.
COMPILES_STAND_INS = torch.__version__ >= "2.5"

MODEL = """\
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.proj = nn.Linear(16, 16)

    def forward(self, x):
        y = self.proj(x)
        scores = y @ x.mT + x
        return torch.matmul(scores, x)

    def unused(self, x):
        return x @ x, len(x) + 1
"""

EVALUATOR = """\
import os
import torch
from model import Net

device = os.environ["FP8SWAP_DEVICE"]
net, x = Net().to(device), torch.randn(16, 16).to(device)


def evaluate():
    return {"loss": net(x).square().mean().item()}
"""

# A package for a test to install.
LIBRARY = {
    "blocks/__init__.py": "from .parts import Attention, Mlp\n",
    "blocks/parts.py": """\
        from __future__ import annotations

        import torch
        import torch.nn.functional as F
        from torch import nn

        AT_IMPORT = torch.eye(2) @ torch.eye(2)


        class Dense(nn.Linear):
            pass


        class Mlp(nn.Module):
            def __init__(self, width):
                super().__init__()
                self.up, self.down = Dense(width, width), nn.Linear(width, width)

            def forward(self, x):
                return self.down(F.gelu(self.up(x)))


        class Attention(nn.Module):
            def __init__(self, width):
                super().__init__()
                self.q = nn.Linear(width, width)
                self.k = nn.Linear(width, width)

            @torch.no_grad()
            def forward(self, x):
                scores = (self.q(x) @ self.k(x).mT).softmax(-1)
                x = x.clone()
                x += scores.matmul(x)
                return torch.bmm(scores, x)

            def unused(self, x):
                return x @ x
        """,
}


def fp8swap(*arguments, status=0, env=None, **options):
    """Runs the program, and checks its exit status."""
    done = subprocess.run(
        [PROGRAM, *map(str, arguments)],
        capture_output=True,
        stdin=subprocess.DEVNULL,
        env={**os.environ, **(env or {})},
        timeout=600,
        **options,
    )
    done.out, done.err = done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
    assert done.returncode == status, done.out + done.err
    return done


def scan(*arguments):
    return [json.loads(line) for line in fp8swap("scan", "--json", *arguments).out.splitlines()]


def run(*arguments, **options):
    return json.loads(fp8swap("run", "--json", *arguments, **options).out)


def drive(script, *arguments, env):
    """Runs a script from tests/drivers, and returns the JSON on its last line."""
    command = [sys.executable, "-B", ROOT / "tests" / "drivers" / script, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **env})
    assert done.returncode == 0, done.stderr[-4000:]
    return json.loads(done.stdout.splitlines()[-1])


def write_tree(folder, files):
    for name, contents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        data = contents if isinstance(contents, bytes) else textwrap.dedent(contents).encode()
        (folder / name).write_bytes(data)
    return folder


def read_tree(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def git(folder, *arguments):
    command = ["git", "-C", folder, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit_all(folder):
    git(folder, "init", "--quiet", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message=Add the files")
    return folder


def slow_after(count, cases):
    """Cases for `parametrize`, of which only the first few run by default."""
    cases = [case if isinstance(case, tuple) else (case,) for case in cases]
    return [
        pytest.param(*case, marks=[pytest.mark.slow] if index >= count else [])
        for index, case in enumerate(cases)
    ]
