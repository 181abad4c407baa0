"""The Layers view, with rules and estimates, on a model of 80 blocks in a small window."""

import re

import pytest

from screen import ENTER, ESCAPE
from support import write_tree

MODEL = """\
import torch
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(8, 16)
        self.down = nn.Linear(16, 8)

    def forward(self, x):
        return x + 0.1 * self.down(self.up(x).tanh())


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.Sequential(*(Block() for _ in range(80)))
        self.head = nn.Linear(8, 12)

    def forward(self, x):
        return self.head(self.blocks(x))
"""

EVALUATOR = """\
import torch
from model import Net

net, x = Net(), torch.randn(64, 8)


@torch.no_grad()
def evaluate():
    return {"logits": net(x)}
"""


def row(screen, block):
    """The recipes in one block's row, without the cursor's marks and the bars."""
    line = next(line for line in screen.lines if re.match(rf" *{block}[ >|]", line[:4] + " "))
    return re.findall(r"e\dm\d|·", line.split("│")[0])


def number_after(screen, label):
    return float(re.search(rf"{label}([-+.e\d]*\d)", screen.expect(label, seconds=60).text)[1])


def test_cells_rows_columns_and_ranges_become_rules_with_a_true_prediction(workbench, tmp_path):
    code = write_tree(tmp_path / "deep", {"model.py": MODEL, "check.py": EVALUATOR})
    screen = workbench(code, "--eval", code / "check.py", "--device", "cpu", columns=80, rows=24)
    screen.expect("model warm", seconds=180).send("6").expect("blocks: 80 blocks", "head")

    screen.send("|", " ").expect("80 layers switched on")
    screen.send("G", "-", "F", "e5m2", ENTER).expect("2 layers are now in e5m2")
    screen.send("k", "v", "k", " ").expect("2 layers switched off")
    assert [row(screen, block) for block in (76, 77, 78, 79)] == [
        ["e4m3", "·"],
        ["·", "·"],
        ["·", "·"],
        ["e5m2", "e5m2"],
    ]
    screen.send("u").expect("Undone")
    assert row(screen, 78) == ["e4m3", "·"]

    screen.send("+", "blocks.1?.upp=e2m1", ENTER).expect("matches no").send("7").expect("no layer")
    screen.send("G", "-").expect_gone("no layer").send("6")

    screen.command("scheme nvfp4,kv-cache").expect("attention")
    assert row(screen, 78) == ["e4m3", "·"]

    before = number_after(screen.send("H"), "KL ~")
    screen.send("l", "l", " ").expect("─ head ─").until(
        lambda: number_after(screen, "KL ~") > before
    )
    predicted = number_after(screen, "KL ~")
    screen.send("r").expect("Error of each block's output", seconds=60).expect_gone("KL ~")
    assert number_after(screen, "KL ") == pytest.approx(predicted, rel=0.5)

    screen.send(ENTER).expect("[1 Sites]", "self.head = ", "harm")
    screen.send("w", ENTER).expect("Saved fp8swap.patch")
    screen.send("b").expect("logits.kl under each", "3 of 3", seconds=60).expect_gone("cancel")
    screen.send(ESCAPE, "q").wait_for_exit()

    again = workbench(code, columns=80, rows=24).expect(" of 4 on").send("5")
    again.expect("rank sites by logits.kl").send("[").expect("logits.kl under each", "3 of 3")
