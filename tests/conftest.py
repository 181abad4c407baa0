import os
import sys

import pytest
import torch

from forking import forking_python
from fp8swap._emu import native
from screen import Screen
from support import EVALUATOR, MODEL, PROGRAM, run, write_tree

LONG_FILES = "test_streaming", "test_training_runs", "test_vllm"
NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")


def pytest_collection_modifyitems(items):
    """Long files go first, so that none is left to run alone."""
    items.sort(key=lambda item: item.path.stem not in LONG_FILES)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=NEEDS_GPU)])
def device(request):
    return request.param


@pytest.fixture(params=[pytest.param("cuda", marks=NEEDS_GPU)])
def gpu(request):
    return request.param


@pytest.fixture
def cpu_path():
    """Switches the CPU kernels for this test."""
    library = native.library()
    best = library.fp8emu_cpu_path()

    def use(name):
        if library.fp8emu_set_cpu_path(name.encode()) < 0:
            pytest.skip(f"needs a processor with {name}")

    yield use
    library.fp8emu_set_cpu_path(best)


@pytest.fixture(scope="session", autouse=True)
def _shared_home(tmp_path_factory):
    """Keeps the tests away from the user's settings. They share a cache, for the demo's weights."""
    home = tmp_path_factory.mktemp("home")
    (home / "gitconfig").write_text("[user]\nname = fp8swap tests\nemail = tests@example.org\n")
    shared = home.parents[1] if "PYTEST_XDIST_WORKER" in os.environ else home
    usual_cache = os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", f"{usual_cache}/huggingface"))
        patch.setenv("XDG_CACHE_HOME", str(shared / "cache"))
        patch.setenv("GIT_CONFIG_GLOBAL", str(home / "gitconfig"))
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        patch.setenv("no_proxy", "127.0.0.1," + os.environ.get("no_proxy", ""))
        for role in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{role}_NAME", "fp8swap tests")
            patch.setenv(f"GIT_{role}_EMAIL", "tests@example.org")
        for name in ("FP8SWAP", "NO_COLOR", "TMUX", "ESCDELAY", "LINES", "COLUMNS"):
            patch.delenv(name, raising=False)
        with forking_python() as python:
            patch.setenv("FP8SWAP_PYTHON", str(python))
            yield


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Settings and saved plans of this test alone."""
    folder = tmp_path_factory.mktemp("user")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(folder / "state"))
    torch.manual_seed(0)
    return folder


@pytest.fixture
def real_python(monkeypatch):
    """For tests of how a worker starts and ends. All others' workers are forks."""
    monkeypatch.setenv("FP8SWAP_PYTHON", sys.executable)


@pytest.fixture
def project(tmp_path):
    return write_tree(tmp_path / "project", {"model.py": MODEL, "check.py": EVALUATOR})


@pytest.fixture(scope="session")
def trained_demo(_shared_home):
    return run("--demo", "--select", "none")


@pytest.fixture
def workbench(tmp_path):
    """Starts the real program in a pseudo-terminal."""
    screens = []

    def start(*arguments, command=(PROGRAM,), **options):
        screens.append(Screen([*command, *arguments], cwd=tmp_path, **options))
        return screens[-1]

    yield start
    for screen in screens:
        screen.close()
