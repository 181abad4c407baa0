"""Reads a plan file. docs/formats.md describes them."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from .._runtime.rules import Rule, Rules

_FORMAT, _VERSION = "fp8swap-plan", 2


@dataclass
class PlannedSite:
    id: str
    text: str
    rules: Rules
    is_layer: bool | None  # None where the plan is too old to say
    paths: list[str] | None  # the modules that it ran in, if a run has shown them

    @property
    def scope(self) -> list[str]:
        """The class and function that it is in."""
        return [name for name in self.id.rsplit(":", 3)[1].split(".") if name]

    @property
    def file(self) -> str:
        return self.id.rsplit(":", 3)[0]


def _site(entry: dict[str, Any], plan: dict[str, Any], folder: Path) -> PlannedSite:
    recipe = entry.get("recipe", plan["recipe"])
    rules = [
        Rule(rule["glob"], rule.get("recipe", recipe), rule.get("ignore_case", False))
        for rule in plan.get("rules", [])
        if rule.get("site", entry["id"]) == entry["id"]
    ]
    is_layer = entry.get("layer", False) if plan["version"] > 1 else None
    text, paths = entry.get("text", ""), entry.get("paths")
    calibration = folder / plan["calibration"] if plan.get("calibration") else None
    own = Rules(
        recipe, *rules, calibration=calibration, site=entry["id"] if is_layer is False else None
    )
    return PlannedSite(entry["id"], text, own, is_layer, paths)


class Plan(NamedTuple):
    sites: list[PlannedSite]  # those that are on
    groups: list[list[str]]  # the paths of layers that took the same tensor in the baseline


def read_plan(path: str | os.PathLike[str]) -> Plan:
    try:
        plan = json.loads(Path(path).read_bytes())
        if plan["format"] != _FORMAT:
            raise ValueError(f"its format is {plan['format']!r}")
        if plan["version"] <= _VERSION:
            folder = Path(path).absolute().parent
            sites = [_site(each, plan, folder) for each in plan["sites"] if each.get("on", True)]
            return Plan(sites, [list(map(str, paths)) for paths in plan.get("groups", [])])
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(
            f"{path} is not a plan ({type(error).__name__}: {error}). "
            "Save one with --save-plan, or with :export-plan in the workbench."
        ) from None
    raise ValueError(f"{path} is from a newer fp8swap. Upgrade fp8swap to apply it.")
