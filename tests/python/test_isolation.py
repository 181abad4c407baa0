"""A command's evaluations start from the same files, and change none of the user's."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fp8swap.worker.evaluators.command import isolation
from fp8swap.worker.faults import Refusal
from support import PROGRAM, read_tree, slow_after, write_tree

pytestmark = pytest.mark.usefixtures("real_python")  # a fork would be outside the namespaces

TRAINING = """\
import os, subprocess, sys
import torch
from safetensors.torch import save_file

torch.manual_seed(0)
net, x, folder = torch.nn.Linear(32, 32), torch.randn(64, 32), sys.argv[1]
if os.path.exists(f"{folder}/resumed.pt"):
    net.load_state_dict(torch.load(f"{folder}/resumed.pt"))
for step in range(10):
    loss = net(x * float(open("../scale.txt").read())).square().mean()
    net.weight.data -= torch.autograd.grad(loss, net.weight)[0]
print("loss:", loss.item())
"""
SAVING = """\
os.makedirs(folder, exist_ok=True)
torch.save(net.state_dict(), f"{folder}/resumed.pt")
save_file(net.state_dict(), f"{folder}/model.safetensors")
subprocess.run("echo new > shell.txt; rm -f old.txt", shell=True, check=True)
"""

# Each is a way to start the program: as an ordinary user, and where no mount is allowed.
NO_MOUNTS = 'echo 0 > /proc/sys/user/max_mnt_namespaces; exec "$@"'
STARTS = {
    "as it is": [],
    "without root": ["unshare", "--map-user=1000", "--map-group=1000"],
    "without mounts": ["unshare", "--map-root-user", "sh", "-c", NO_MOUNTS, "sh"],
}


def has_namespaces():
    return shutil.which("unshare") and not subprocess.run(["unshare", "-rm", "true"]).returncode


def train(tmp_path, how, folder):
    if not has_namespaces() and how != "without mounts":
        pytest.skip("needs user namespaces")
    start = STARTS[how] if has_namespaces() else []
    command = [*start, PROGRAM, "run", "--json", "--", sys.executable, "train.py", folder]
    return subprocess.run(command, cwd=tmp_path / "project", capture_output=True, text=True)


def lay_out(tmp_path, script, **more):
    files = {"project/train.py": script, "project/old.txt": "old", "scale.txt": "1", **more}
    return read_tree(write_tree(tmp_path, files))


def assert_trained_from_the_start(done):
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    loss = result["metrics"]["loss"]
    assert 0 < abs(loss["delta"]) < 0.1 * loss["baseline"]
    return Path(result["written"])


@pytest.mark.parametrize("how", slow_after(1, STARTS))
def test_whoever_writes_the_folder_stays_and_the_run_keeps_the_files(how, tmp_path, home):
    before = lay_out(tmp_path, TRAINING + SAVING, **{"project/out/model.safetensors": "mine"})
    kept = assert_trained_from_the_start(train(tmp_path, how, tmp_path / "project/out"))

    assert read_tree(tmp_path) == before
    assert kept == home / "state/fp8swap/runs/1/files"
    baseline, patched = (read_tree(kept / name) for name in ("baseline", "patched"))
    assert set(baseline) == set(patched) == {"out/resumed.pt", "out/model.safetensors", "shell.txt"}
    assert baseline["out/model.safetensors"] != patched["out/model.safetensors"]


def test_a_checkpoint_in_another_place_is_covered_too(tmp_path):
    before = lay_out(tmp_path, TRAINING + SAVING, **{"other/model.safetensors": "mine"})
    kept = assert_trained_from_the_start(train(tmp_path, "without root", "../other"))

    assert read_tree(tmp_path) == before
    assert Path(f"{kept}/patched/elsewhere{tmp_path}/other/resumed.pt").exists()


def test_without_mounts_new_files_elsewhere_are_taken_away_and_old_ones_refused(tmp_path):
    before = lay_out(tmp_path, TRAINING + SAVING, **{"other/model.safetensors": "mine"})
    assert_trained_from_the_start(train(tmp_path, "without mounts", tmp_path / "new"))
    assert not (tmp_path / "new").exists()

    done = train(tmp_path, "without mounts", tmp_path / "other")
    assert done.returncode == 1
    assert f"would change {tmp_path}/other/model.safetensors" in done.stderr
    assert read_tree(tmp_path) == before


def test_resuming_from_a_file_that_could_not_be_protected_is_refused(tmp_path):
    unseen = 'torch.save(net.state_dict(), "resumed.pt")\nos.system(f"cp resumed.pt {folder}")'
    lay_out(tmp_path, TRAINING + unseen, **{"other/keep": ""})

    done = train(tmp_path, "without mounts", tmp_path / "other")
    assert done.returncode == 1
    assert f"read {tmp_path}/other/resumed.pt, which has changed" in done.stderr


def test_a_copy_leaves_environments_out_and_refuses_a_large_folder(tmp_path):
    project = write_tree(tmp_path / "project", {"env/pyvenv.cfg": "", "a.txt": "a"})
    with (project / "env/library.so").open("wb") as file:
        file.truncate(5 << 30)

    copy = isolation.Copied([str(project)], [], str(tmp_path / "first"))
    assert Path(copy.place(str(project)), "env").resolve() == project / "env"

    (project / "env/library.so").rename(project / "data.bin")
    with pytest.raises(Refusal, match=r"more than 4 GiB.*data\.bin.*symbolic link"):
        isolation.Copied([str(project)], [], str(tmp_path / "second"))
