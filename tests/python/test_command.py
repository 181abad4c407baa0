"""`-- COMMAND`: unmodified scripts, their child processes, and what they print."""

import sys

import pytest

from fp8swap.worker.evaluators.command.metrics import MODEL_STARTS, compile_patterns, read_metrics
from support import fp8swap, read_tree, run, write_tree

SCRIPT = """\
import multiprocessing, os, subprocess, sys, time

assert "torch" not in sys.modules and sys.argv[1:] in (["two words"], ["child"], [])
import torch

torch.manual_seed(0)
if sys.argv[1:] == ["two words"] and __name__ == "__main__":
    print("n_layer = 2")
x = torch.randn(16, 16)


def in_pool(_):
    return torch.mm(x, x).norm().item()


if __name__ == "__main__" and sys.argv[1] == "child":
    print(torch.matmul(x, x).norm().item())
elif __name__ == "__main__":
    assert sys.path[0] == os.path.dirname(__file__)
    for method in ("fork", "spawn"):
        pool = multiprocessing.get_context(method).Pool(1)
        print(f"{method} norm: {pool.map(in_pool, [0, 1])[0]}")
        pool.close()
        pool.join()
    print("child =", float(subprocess.check_output([sys.executable, "-m", "script", "child"])))
    print(f"loss: {(x @ x).norm()}, clock: {time.time()}")
"""


def test_sites_in_main_and_in_every_kind_of_child_are_swapped(tmp_path):
    write_tree(tmp_path, {"script.py": SCRIPT})
    before = read_tree(tmp_path)
    result = run("--verify", "--", "python", "script.py", "two words", cwd=tmp_path)
    metrics = result["metrics"]

    assert [site["calls"] for site in result["sites"]] == [4, 1, 1]
    assert result["verified"]
    assert result["flops_emulated"] == 1
    assert next(iter(metrics)) == "loss" and "n_layer" not in metrics
    assert (
        len({metrics[name]["delta"] for name in ("loss", "child", "fork norm", "spawn norm")}) == 1
    )
    assert metrics["loss"]["delta"] != 0
    assert "noise" in metrics["clock"] and "noise" not in metrics["loss"]
    assert read_tree(tmp_path) == before


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["no-such-program"], "Cannot run no-such-program"),
        (
            [sys.executable, "-c", "raise SystemExit('it broke')"],
            "status 1. Its last output:\nit broke",
        ),
        (["echo", "done"], "printed no metric"),
    ],
)
def test_a_failure_says_why(command, message, project):
    assert message in fp8swap("run", project, "--", *command, status=1).err


@pytest.mark.parametrize(
    ("output", "patterns", "want"),
    [
        (
            'step: 1\n{"loss": 1, "ok": true}\n{"loss": 0.5, "name": "x"}\n',
            [],
            {"loss": 0.5, "step": 1},
        ),
        ("loss: 1,234.5, size: 3,4 n=2,000", [], {"loss": 1234.5, "n": 2000}),
        ("saw 1,234.5 of them", [r"saw (\S+)"], {"metric": 1234.5}),
        (
            f"n_layer = 2\n{MODEL_STARTS}step 9: train loss 2.5, val loss 2.75\niter 10: loss 2.0",
            [],
            {"val loss": 2.75, "loss": 2, "train loss": 2.5},
        ),
        (
            "{'eval_loss': '0.5', 'epoch': '1'}\n{'train_runtime': '9', 'train_loss': '2e-1'}",
            [],
            {"eval_loss": 0.5, "train_loss": 0.2, "train_runtime": 9, "epoch": 1},
        ),
        ('{"n": 3}\n * Acc@1 76.1 Acc@5 92.9', [], {"Acc@1": 76.1, "Acc@5": 92.9, "n": 3}),
        ("{'eval_loss': 2e-3, 'epoch': 3}", [], {"eval_loss": 0.002, "epoch": 3}),
        (
            "loss: 9\r\n\x1b[1mTest accuracy\x1b[0m: 91.5%\r\nloss=tensor(.25)",
            [],
            {"Test accuracy": 91.5, "loss": 0.25},
        ),
        ("at: 12:30 version: 1.2.3 state: info, ppl = 4.", [], {"ppl": 4}),
        ("score is 1\nscore is 2", [r"is (\d)"], {"metric": 2}),
        ("3 of 4", [r"(?P<right>\d) of (?P<all>\d)"], {"right": 3, "all": 4}),
        (
            " Average Precision  (AP) @[ IoU=0.50:0.95 | area=   all | maxDets=100 ] = 0.420\n"
            " Average Recall     (AR) @[ IoU=0.75      | area= small | maxDets=100 ] = 0.300",
            [],
            {"mAP": 0.42},
        ),
    ],
)
def test_metrics_are_found_in_what_scripts_print(output, patterns, want):
    found = read_metrics(output, "", compile_patterns(patterns))
    assert list(found.items()) == list(want.items())
    assert read_metrics("", output, compile_patterns(patterns)) == want
