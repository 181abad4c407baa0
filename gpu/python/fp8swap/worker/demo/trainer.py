"""The demo's training script, for `--demo --steps N`: an ordinary one, with no FP8 in it."""

import os

import torch
from model import Model  # type: ignore[import-not-found]  # the copy that is open

from fp8swap.worker.demo import training

torch.set_num_threads(1)
torch.manual_seed(0)
device = os.environ.get("FP8SWAP_DEVICE", "cpu")
rows = training.passages()[0].to(device)
network = Model().to(device)
optimizer = torch.optim.Adam(network.parameters(), 0.01)

for _ in range(10_000):
    batch = rows[torch.randint(len(rows), (8,))]
    optimizer.zero_grad()
    training.losses(network(batch[:, :-1]), batch).mean().backward()
    optimizer.step()
