"""Trains the demo once, on text that ships with Python, and caches the weights.

It trains the package's own copy of the model, which is never instrumented.
"""

import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics

import torch
from torch import Tensor, nn
from torch.nn import functional

from ... import progress
from ..caching import keep
from . import model

STEPS = 900
BATCH = 24
HELD_OUT_EVERY = 40


def passages() -> tuple[Tensor, Tensor, Tensor]:
    """The text as passages of CONTEXT + 1 letters: those to train on, and two sets held out."""
    text = re.sub(r"\s+", " ", " ".join(topics[name] for name in sorted(topics)))
    letters = torch.frombuffer(bytearray(text.encode("ascii", "ignore")), dtype=torch.uint8).long()
    rows = letters.unfold(0, model.CONTEXT + 1, model.CONTEXT + 1)
    turn = torch.arange(len(rows)) % HELD_OUT_EVERY
    return rows[turn > 1], rows[turn == 0], rows[turn == 1]


def losses(logits: Tensor, rows: Tensor) -> Tensor:
    """One for each passage."""
    each = functional.cross_entropy(logits.flatten(0, 1), rows[:, 1:].flatten(), reduction="none")
    return each.view(len(rows), -1).mean(1)


def train(build: Callable[[], nn.Module], rows: Tensor, steps: int = STEPS) -> nn.Module:
    # Work this small only slows down when it is shared among threads.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    network = build()
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 8e-3, total_steps=steps)

    for step in range(steps):
        progress(step, steps, "Training the demo model (only once)")
        batch = rows[torch.randint(len(rows), (BATCH,))]
        optimizer.zero_grad()
        losses(network(batch[:, :-1]), batch).mean().backward()
        optimizer.step()
        schedule.step()

    torch.set_num_threads(threads)
    return network


def _cache_path(rows: Tensor) -> Path:
    """Named after all that the weights depend on."""
    hasher = hashlib.sha256(bytes(rows.flatten().tolist()))
    for source in (__file__, model.__file__):
        hasher.update(Path(source).read_bytes())

    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "fp8swap" / f"demo-weights-{hasher.hexdigest()[:16]}.pt"


def weights() -> dict[str, Tensor]:
    rows = passages()[0]
    path = _cache_path(rows)
    try:
        return torch.load(path, weights_only=True)
    except Exception:  # missing or damaged: either way, train again
        pass

    trained = train(model.Model, rows).state_dict()
    keep(trained, path)
    return trained
