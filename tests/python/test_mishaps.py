"""Runs in awkward places, and runs that end badly."""

import resource

from support import EVALUATOR, MODEL, commit_all, fp8swap, run, write_tree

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
    assert "killed" in fp8swap("run", project, "--eval", project / "check.py", status=1).err.lower()


def without_space():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


def test_a_full_disk_is_named_by_runs_and_commits(project):
    arguments = "patch", commit_all(project), "--branch", "fp8"
    assert "too large" in fp8swap(*arguments, status=1, preexec_fn=without_space).err

    write_tree(project, {"check.py": EVALUATOR + "evaluate = lambda: net(x)\n"})
    arguments = "run", project, "--eval", project / "check.py"
    assert "Free some space" in fp8swap(*arguments, status=1, preexec_fn=without_space).err
