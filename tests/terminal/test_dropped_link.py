"""A job outlives a connection to a real sshd, and the next start takes it up."""

import os
import shlex
import time
from pathlib import Path

import pytest

from servers import ssh_server
from support import EVALUATOR, PROGRAM, write_tree

LOADING = 180

# Each evaluation waits half-way for as long as the file `hold` is there.
HELD = """
import pathlib, time, fp8swap

folder, measure = pathlib.Path({folder!r}), evaluate
(folder / "pid").write_text(str(os.getpid()))


def evaluate():
    while (folder / "hold").exists():
        fp8swap.progress(1, 2, "Half done")
        time.sleep(0.1)
    return measure()
"""


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def wait_for_end(*pids):
    deadline = time.monotonic() + 60
    while not all(map(has_ended, pids)):
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture
def connect(workbench, project, tmp_path, real_python):
    write_tree(project, {"check.py": EVALUATOR + HELD.format(folder=str(tmp_path))})
    passed = [
        f"{k}={v}" for k, v in os.environ.items() if k.startswith(("XDG_", "FP8SWAP_", "LC_"))
    ]
    arguments = ["env", *passed, "LC_ALL=C.UTF-8", PROGRAM, project, "--eval", project / "check.py"]
    line = f"echo $$ >{tmp_path}/workbench; exec {shlex.join(map(str, arguments))} --device cpu"

    (tmp_path / "keys").mkdir()
    with ssh_server(tmp_path / "keys") as ssh:
        yield lambda: workbench("-t", "gitbox", line, command=ssh.split())


@pytest.fixture
def dropped(connect, tmp_path):
    """The processes of a run that is half done, and whose ssh has been killed."""
    screen = connect().expect("· warm", seconds=LOADING)
    (tmp_path / "hold").touch()
    screen.send(" ", "r").expect("Half done")
    screen.process.kill()

    pids = [int((tmp_path / name).read_text()) for name in ("pid", "workbench")]
    deadline = time.monotonic() + 30
    while not list(Path(os.environ["XDG_STATE_HOME"]).glob("fp8swap/jobs/*.json")):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    yield pids
    (tmp_path / "hold").unlink(missing_ok=True)


def test_the_job_ends_alone_and_the_next_start_shows_its_result(dropped, connect, tmp_path):
    (tmp_path / "hold").unlink()
    wait_for_end(*dropped)

    screen = connect().expect("1 of 5 on", "loss ", "33% of FLOPs", "A job went on")
    screen.send("3").expect("Run 1")


def test_the_next_start_follows_its_progress(dropped, connect, tmp_path):
    screen = connect().expect("Still running from before: Half done")
    (tmp_path / "hold").unlink()

    screen.expect("1 of 5 on", "33% of FLOPs", seconds=LOADING)
    wait_for_end(*dropped)
    screen.send("M").expect("A job went on")
    assert "Another workbench" not in screen.text


def test_the_next_start_can_cancel_it(dropped, connect):
    screen = connect().expect("Still running from before").send("x")
    wait_for_end(*dropped)
    screen.expect("1 of 5 on", "Not measured", "A job was cancelled")
