"""The map of layers, with rules and estimates, on a deep model in a small window."""

import re

import pytest

from screen import DOWN, ENTER, ESCAPE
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
        self.blocks = nn.Sequential(*(Block() for _ in range(94)))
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


def number_after(screen, label):
    return float(re.search(rf"{label}([-+.e\d]*\d)", screen.expect(label, seconds=60).text)[1])


def worst_shares(screen):
    return [float(share) for share in re.findall(r"│.* ([.\d]+)%$", screen.text, re.M)]


@pytest.fixture
def deep(tmp_path):
    return write_tree(tmp_path / "deep", {"model.py": MODEL, "check.py": EVALUATOR})


@pytest.fixture
def screen(workbench, deep):
    screen = workbench(deep, "--eval", deep / "check.py", "--device", "cpu", columns=80, rows=24)
    return screen.expect("· warm", seconds=180).send("2").expect(">up", " down", " head", " 90")


def test_cells_lines_blocks_and_ranges_become_rules(screen):
    screen.send("-", " ").expect("94 layers switched on")
    screen.send(*"l" * 93, "|", "f", "e5m2", ENTER).expect("2 layers are now in e5m2")
    screen.send("h", "v", "h", " ").expect("2 layers switched off")
    screen.expect("─ blocks.91.up", " off ─").send("u").expect("Undone", " e4m3 ─")
    screen.send("l", "l", "j").expect("─ blocks.93.down", " e5m2 ─", "follows the rule")
    screen.send("h").expect("─ blocks.92.down", " off ─")

    screen.send("+", "blocks.1?.upp=e2m1", ENTER).expect("matches no").send("L").expect("no layer")
    screen.send("\x1b[A", ENTER).expect("Removed the rule for blocks.1?.upp")
    screen.command("scheme nvfp4,kv-cache").expect("attention", " off ─")
    screen.send("i").expect("[1 Code]", "self.down = ")


def test_harm_is_a_share_of_the_plan_and_the_prediction_is_true(screen):
    screen.send("v", "l", "l", " ").expect("3 layers switched on")
    before = number_after(screen.send("H", ENTER), "KL ~")
    screen.expect("Harm in this plan").expect_gone("cancel")
    assert len(worst_shares(screen)) == 3
    assert sum(worst_shares(screen)) == pytest.approx(100, abs=2)

    screen.send("G").expect("─ head ─", "It would add").send(" ")
    screen.until(lambda: number_after(screen, "KL ~") > before)
    predicted = number_after(screen, "KL ~")
    screen.send("r").expect_gone("KL ~", seconds=60)
    assert number_after(screen, "KL ") == pytest.approx(predicted, rel=0.5)

    screen.send("n").expect("│>").send("z", "z").expect("Error of each block's output")


def test_the_delta_the_estimates_the_budget_and_a_ranking_come_back(screen, workbench, deep):
    screen.send("a", "H", "sites", DOWN, ENTER).expect("logits.kl under each", "3 of 3", seconds=60)
    screen.expect_gone("cancel").send(ESCAPE, "2", "H", ENTER).expect("Harm in this plan")
    screen.expect_gone("cancel").send("A", "kl=0.5", ENTER)
    delta = number_after(screen.expect("within the budget of 0.5", seconds=120), "KL ")
    screen.expect_gone("cancel", seconds=60).send("q").wait_for_exit()

    again = workbench(deep, "--eval", deep / "check.py", "--device", "cpu", columns=80, rows=24)
    assert number_after(again.expect("Earlier", "within the budget of 0.5"), "KL ") == delta
    again.expect("· warm", seconds=180).send("2").expect("Harm in this plan")
    again.send("3").expect("rank sites by logits.kl").send("G").expect("under each", "3 of 3")

    again.send("q").wait_for_exit()
    write_tree(deep, {"check.py": EVALUATOR.replace("(64, 8)", "(32, 8)")})
    changed = workbench(deep, "--eval", deep / "check.py", "--device", "cpu")
    changed.expect("· warm", "Not measured", seconds=180).send("2").expect("─ Layers")
