"""What one evaluation is to do, and what it found."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Orders:
    recipes: dict[int, str] = field(default_factory=dict)  # of the sites that are on
    watches: bool = False  # sites that are off are counted too
    meters: bool = False  # FLOPs
    observes: bool = False  # statistics of each cast
    hunts: bool = False  # for the first NaN
    holdout: bool = False  # the evaluator's second set of samples


@dataclass
class Findings:
    sites: list[dict[str, Any]] = field(default_factory=list)
    flops: int = 0
    unreached: dict[str, int] = field(default_factory=dict)  # FLOPs at no site, by where they were
    notes: list[str] = field(default_factory=list)
    culprit: tuple[int, str] | None = None
    other_copy: str | None = None

    def add(self, other: "Findings") -> None:
        """Takes in another process's. The workbench adds up a site that is listed twice."""
        self.sites += other.sites
        self.flops += other.flops
        self.notes += [note for note in other.notes if note not in self.notes]
        self.culprit = self.culprit or other.culprit
        self.other_copy = self.other_copy or other.other_copy
        for place, flops in other.unreached.items():
            self.unreached[place] = self.unreached.get(place, 0) + flops

    def calls(self) -> dict[int, int]:
        counts: dict[int, int] = {}
        for seen in self.sites:
            made = sum(layer["calls"] for layer in seen["layers"])
            counts[seen["site"]] = counts.get(seen["site"], 0) + made
        return counts
