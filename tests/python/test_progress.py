"""The progress line that the commands show on a terminal."""

import contextlib
import os
import pty
import re
import subprocess
import sys

import pytest

from support import EVALUATOR, PROGRAM

# One batch, as a small --hf run has: the evaluator's only report is that none of one is done.
SLOW = """
import time, fp8swap

def evaluate():
    fp8swap.progress(0, 1)
    for _ in range(15):
        loss = net(x).square().mean().item()
        time.sleep(0.1)
    return {"loss": loss}
"""


def shown_by(command, *arguments, cwd):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [PROGRAM, command, "--device", "cpu", *arguments],
        stdout=subprocess.DEVNULL,
        stderr=theirs,
        cwd=cwd,
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert process.wait() == 0, shown
    return shown.decode()


def shares(shown, label):
    return {int(share) for share in re.findall(rf"{label} (\d+)% \(", shown)} - {0, 100}


def test_the_bar_moves_in_the_baseline_in_trials_and_in_verifying(project):
    (project / "check.py").write_text(EVALUATOR + SLOW)
    shown = shown_by("tune", "--eval", "check.py", "--budget", "loss=1000%", cwd=project)

    for label in ("Repeating the baseline", "whole selection", "with FP8", "exported patch"):
        assert len(shares(shown, label)) > 1, label
    assert "Measuring the baseline 0%" not in shown
    assert " s left)" in shown


@pytest.mark.slow
def test_the_bar_moves_for_a_command(project):
    (project / "check.py").write_text(EVALUATOR + "print('loss:', evaluate()['loss'])\n")
    shown = shown_by("run", "--", sys.executable, "check.py", cwd=project)

    for label in ("Repeating the baseline", "with FP8"):
        assert len(shares(shown, label)) > 1, label
