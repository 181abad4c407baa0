"""The loss curve of one run of a command, from what its processes send."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from ...digests import digest_of


class Losses:
    def __init__(self) -> None:
        self._by_rank: dict[int, list[float]] = defaultdict(list)
        self._starts: list[str] = []
        self._stopped: set[int] = set()
        self.is_exact = True  # only eager code on a CPU repeats every step bit for bit

    def answers(self) -> dict[str, Callable[..., Any]]:
        return {"losses": self._add, "start": self._starts.append, "stop": self._stop}

    def _add(self, rank: int, losses: list[float], is_exact: bool) -> None:
        self._by_rank[rank] += losses
        self.is_exact &= is_exact

    def _stop(self, rank: int) -> int:
        self._stopped.add(rank)
        return len(self._stopped)

    def curve(self) -> list[float]:
        """The mean over the ranks."""
        ranks = [losses for _, losses in sorted(self._by_rank.items())]
        return [sum(step) / len(step) for step in zip(*ranks, strict=False)]

    @property
    def start(self) -> str:
        """A digest of the arguments, the first weights and the first inputs."""
        return digest_of(sorted(self._starts))

    @property
    def was_stopped(self) -> bool:
        return bool(self._stopped)

    @property
    def has_diverged(self) -> bool:
        return any(not math.isfinite(losses[-1]) for losses in self._by_rank.values())
