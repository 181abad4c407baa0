"""`fp8swap.swap_installed`. Importing it does not import PyTorch."""

import os
from collections import defaultdict
from dataclasses import dataclass
from types import ModuleType

from .._runtime.imports import after_import
from .._runtime.rules import Rule, Rules, from_callers_folder
from .._runtime.scopes import options
from .._runtime.switch import ENABLED


@dataclass(frozen=True)
class Site:
    """By its id and its text. `repeat` counts the earlier sites with that text in its function."""

    id: str
    text: str
    repeat: int = 0

    @property
    def module(self) -> str:
        file = self.id.rsplit(":", 3)[0]
        return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")

    @property
    def scope(self) -> str:
        return self.id.rsplit(":", 3)[1]


_swapped: dict[str, dict[Site, str | Rules]] = defaultdict(dict)  # by module


def _swap_in(module: ModuleType) -> None:
    from .recompiling import recompile

    recompile(module, _swapped[module.__name__])


def swap_installed(
    recipe: str,
    *parts: Site | Rule,
    calibration: str | os.PathLike[str] | None = None,
    site: str | None = None,
) -> None:
    """Swaps these sites for the whole process. The other arguments are those of `Rules`.

    Call it before the model is built. It raises if the installed version lacks a site.
    """
    if not ENABLED or options.has_overlay:
        return

    rules = [part for part in parts if isinstance(part, Rule)]
    source: str | Rules = recipe
    if rules or calibration or site:
        values = calibration and from_callers_folder(calibration)
        source = Rules(recipe, *rules, calibration=values, site=site)

    sites = [part for part in parts if isinstance(part, Site)]
    for each in sites:
        _swapped[each.module][each] = source
    for name in dict.fromkeys(each.module for each in sites):
        after_import(name, _swap_in)
