"""What one evaluation is to do, and what it found. Importing this does not import PyTorch."""

from dataclasses import dataclass, field
from typing import Any

from ..._runtime.rules import layer_name


@dataclass
class Calibration:
    """Where calibrated values are, and whether this run is a pass that adds to them."""

    store: str
    sites: dict[str, dict[str, Any]]  # by number: each one's "id", and whether it is a "layer"
    sharing: dict[str, Any]
    is_pass: bool = False
    takes_ranges: bool = False
    to_fit: dict[str, list[str]] = field(default_factory=dict)  # recipes by layer

    def name_of(self, number: int | None, path: str | None) -> str | None:
        """That under which a layer's values are stored."""
        site = self.sites.get(str(number))
        return (
            None if site is None else layer_name(path or "", None if site["layer"] else site["id"])
        )


@dataclass
class Request:
    recipes: dict[int, str] = field(default_factory=dict)  # of the sites that are on
    rules: list[dict[str, Any]] = field(default_factory=list)  # as the workbench sends them
    calibration: Calibration | None = None
    is_baseline: bool = False
    count_calls: bool = False  # of sites that are off too
    count_flops: bool = False
    digest_operands: bool = False
    watch_weights: bool = False  # to learn which of them stay the same
    collect_statistics: bool = False
    find_first_nan: bool = False
    holdout: bool = False  # the evaluator's second set of samples
    trains: bool = False  # as the baseline has shown
    steps: int = 0  # after which a training command is stopped, or 0
    seed: int = 0  # which of the seeds this run of a command has

    def plain(self) -> "Request":
        """The same selection, with nothing else asked for."""
        return Request(self.recipes, self.rules, self.calibration)


@dataclass
class Findings:
    sites: list[dict[str, Any]] = field(default_factory=list)
    flops: int = 0
    unreached: dict[str, int] = field(default_factory=dict)  # FLOPs at no site, by where they were
    uncounted: list[str] = field(default_factory=list)  # operations that have no formula
    model: dict[str, Any] = field(default_factory=dict)  # its size and kind
    notes: list[str] = field(default_factory=list)
    files: dict[str, Any] = field(default_factory=dict)  # that the unreached FLOPs come from
    building: list[Any] = field(default_factory=list)  # the lines that build the model
    culprit: tuple[int, str] | None = None
    other_copy: str | None = None
    operands: int = 0  # their digest, if that was asked for
    read: list[str] = field(default_factory=list)  # the files that a command read
    written: str = ""  # the folder of what a command wrote

    def add(self, other: "Findings") -> None:
        """Takes in another process's. The workbench adds up a site that is listed twice."""
        self.sites += other.sites
        self.flops += other.flops
        self.read += other.read
        self.operands = (self.operands + other.operands) % (1 << 63)
        self.notes += [note for note in other.notes if note not in self.notes]
        self.uncounted += [name for name in other.uncounted if name not in self.uncounted]
        self.model = self.model or other.model
        self.files = other.files | self.files
        self.building = self.building or other.building
        self.culprit = self.culprit or other.culprit
        self.other_copy = self.other_copy or other.other_copy
        for place, flops in other.unreached.items():
            self.unreached[place] = self.unreached.get(place, 0) + flops

    def flow(self) -> dict[str, dict[str, str]]:
        """Each layer's fused group and norm, where a measurement has found them."""
        layers = [layer for seen in self.sites for layer in seen["layers"]]
        return {
            f"{key}s": {layer["path"]: layer[key] for layer in layers if key in layer}
            for key in ("group", "norm")
        }

    def calls(self) -> dict[int, int]:
        counts: dict[int, int] = {}
        for seen in self.sites:
            made = sum(layer["calls"] for layer in seen["layers"])
            counts[seen["site"]] = counts.get(seen["site"], 0) + made
        return {site: made for site, made in counts.items() if made}
