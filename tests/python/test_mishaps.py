"""Runs in awkward places, and runs that end badly."""

import os
import resource
import signal
import subprocess
import time

import pytest

from support import EVALUATOR, MODEL, PROGRAM, commit_all, fp8swap, read_tree, run, write_tree

ONLY_WHEN_PATCHED = """
plain, calls = evaluate, []


def evaluate():
    calls.append(plain())
    if calls[-1] != calls[0]:
        {}
    return calls[-1]
"""


def test_a_folder_with_an_odd_name_runs_and_verifies(tmp_path):
    folder = tmp_path / "a 'b' \"c\"\n$(d) 模型"
    write_tree(folder, {"model.py": MODEL, "check it.py": EVALUATOR})
    assert run(folder, "--eval", folder / "check it.py", "--verify")["verified"]


def test_a_home_that_cannot_be_written_is_named(project):
    arguments = "run", project, "--eval", project / "check.py"
    places = {f"XDG_{name}_HOME": "/dev/null/home" for name in ("CONFIG", "STATE")}
    done = fp8swap(*arguments, env=places)
    assert "loss" in done.out
    assert "/dev/null/home" in done.out + done.err

    refused = fp8swap(*arguments, env={"XDG_CACHE_HOME": "/dev/null/home"}, status=1)
    assert "Set XDG_CACHE_HOME" in refused.err


def test_running_out_of_memory_says_what_to_try(project):
    fault = "raise torch.cuda.OutOfMemoryError('CUDA out of memory.')"
    write_tree(project, {"check.py": EVALUATOR + ONLY_WHEN_PATCHED.format(fault)})
    assert "batch" in fp8swap("run", project, "--eval", project / "check.py", status=1).err


def test_a_worker_killed_in_a_run_is_reported(project):
    write_tree(
        project, {"check.py": EVALUATOR + ONLY_WHEN_PATCHED.format("os.kill(os.getpid(), 9)")}
    )
    said = fp8swap("run", project, "--eval", project / "check.py", status=1).err
    assert "The worker crashed: Killed (signal 9)." in said


def without_space():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


@pytest.mark.usefixtures("real_python")
def test_a_full_disk_is_named_by_runs_and_commits(project):
    arguments = "patch", commit_all(project), "--branch", "fp8"
    assert "too large" in fp8swap(*arguments, status=1, preexec_fn=without_space).err

    write_tree(project, {"check.py": EVALUATOR + "evaluate = lambda: net(x)\n"})
    arguments = "run", project, "--eval", project / "check.py"
    assert "Free some space" in fp8swap(*arguments, status=1, preexec_fn=without_space).err


@pytest.mark.parametrize("moment", ["staging", "replacing", "clearing"])
def test_the_next_start_undoes_or_finishes_a_killed_write(moment, tmp_path):
    folder = write_tree(tmp_path / "w", {f"m{i:03}.py": "y = a @ b\n" for i in range(300)})
    before = read_tree(folder)

    def is_patched(name):
        return (folder / name).stat().st_size > len(before[name])

    has_come = {
        "staging": lambda: len(os.listdir(folder)) > len(before),
        "replacing": lambda: is_patched("m000.py"),
        "clearing": lambda: is_patched("m299.py") and len(os.listdir(folder)) < 2 * len(before),
    }[moment]

    # It runs in short steps, so that it cannot pass the moment unseen.
    with subprocess.Popen([PROGRAM, "patch", folder, "--write"]) as writer:
        writer.send_signal(signal.SIGSTOP)
        while not has_come() and writer.poll() is None:
            writer.send_signal(signal.SIGCONT)
            time.sleep(1e-4)
            writer.send_signal(signal.SIGSTOP)
        assert "interrupted" not in fp8swap("scan", folder).err
        writer.kill()
    left = read_tree(folder)
    said = fp8swap("scan", folder).err

    if "has now been undone" in said:
        assert moment != "clearing"
        assert read_tree(folder) == before != left
    else:  # on a busy machine it may still have got past its last file
        assert moment != "staging"
        assert "has now been finished" in said or len(left) == len(before)
        assert [b"fp8swap" in text for text in read_tree(folder).values()] == [True] * len(before)
    assert "interrupted" not in fp8swap("scan", folder).err


def test_the_scratch_folder_of_a_killed_run_is_removed(project, tmp_path):
    cache = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    python = write_tree(tmp_path, {"python": "#!/bin/sh\nkill -9 $PPID\n"}) / "python"
    python.chmod(0o755)

    fp8swap("run", "--eval", project / "check.py", "--python", python, status=-9, env=cache)
    assert len(os.listdir(tmp_path / "cache/fp8swap/scratch")) == 1
    fp8swap("doctor", "--python", "/bin/false", status=1, env=cache)
    assert os.listdir(tmp_path / "cache/fp8swap/scratch") == []
