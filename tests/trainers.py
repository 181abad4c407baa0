"""Small training scripts, as users write them. Each run adds a line to the file that RUNS names."""

START = """\
import os, sys, torch
from torch import nn
torch.set_num_threads(1)
torch.manual_seed(0)
if "RUNS" in os.environ:
    with open(os.environ["RUNS"], "a") as runs:
        print(file=runs)
"""

LETTERS = (
    START
    + """\
from pydoc_data.topics import topics
text = torch.tensor(list(" ".join(topics[k] for k in sorted(topics)).encode("ascii", "ignore")))
model = nn.Sequential(
    nn.Embedding(128, 16), nn.Flatten(),
    nn.Linear(64, 64), nn.GELU(), nn.Linear(64, 64), nn.GELU(), nn.Linear(64, 128),
)
optimizer = torch.optim.Adam(model.parameters(), 0.01)
for step in range(100):
    rows = text[torch.randint(len(text) - 5, (256, 1)) + torch.arange(5)]
    loss = nn.functional.cross_entropy(model(rows[:, :4]), rows[:, 4])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print("loss:", loss.item())
"""
)

# Its inputs jump eightfold for one step.
JUMP = (
    START
    + """\
teacher = torch.randn(32, 16) / 32**0.5
model = nn.Sequential(nn.Linear(32, 64), nn.Linear(64, 16))
optimizer = torch.optim.SGD(model.parameters(), 1.0)
for step in range(60):
    x = torch.randn(128, 32) * (8 if step == 40 else 1)
    y = x @ teacher
    loss = (model(x) - y).square().mean() / y.square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
"""
)
