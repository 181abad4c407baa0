"""Reads which scheme a quantised checkpoint gives each module, and the recipe that emulates it."""

import re
from typing import Any

from ..._emu.native import Role
from ..._emu.recipe import Recipe, parse
from .casts import Cast, Scheme, unreadable
from .source import Source

_PLAN = "fp8swap/plan.json"


def _recipes_in(plan: dict[str, Any]) -> list[Recipe]:
    """What was fitted or smoothed is in the stored weights already."""
    texts = (each.get("recipe") for each in (plan, *plan.get("sites", []), *plan.get("rules", [])))
    return [parse(f"{text},fit=nearest,smooth=none") for text in dict.fromkeys(texts) if text]


class Config:
    def __init__(self, source: Source) -> None:
        config = source.settings("config.json")["quantization_config"]
        if config.get("transform_config"):
            raise unreadable("rotates its weights")

        groups = (config.get("config_groups") or {}).values()
        if config["quant_method"] == "fp8":
            self._groups = [(["Linear"], Scheme.of_fine_grained(config))]
        else:
            self._groups = [(group["targets"], Scheme.of_settings(group)) for group in groups]

        cache = config.get("kv_cache_scheme")
        self.cache = Cast.of_settings(cache, "f32") if cache else None

        # Our own exports say how they were measured, which the format cannot.
        self._measured = _recipes_in(source.settings(_PLAN))

    def scheme_of(self, names: list[str]) -> Scheme:
        """For a module that has scales. Its path wins over a pattern, and that over a class."""
        for fits in (
            lambda target, name: target == name,
            lambda target, name: target.startswith("re:") and re.match(target[3:], name),
            lambda target, name: target == "Linear" or len(self._groups) == 1,
        ):
            for targets, scheme in self._groups:
                if any(fits(target, name) for target in targets for name in names):
                    return scheme
        raise unreadable(f"has scales for {names[0]}, but no scheme for it in config.json")

    def recipe_of(self, scheme: Scheme) -> Recipe:
        same = (each for each in self._measured if Scheme.of_recipe(each) == scheme)
        return next(same, None) or parse(scheme.spelled())

    def cache_recipe(self, cache: Cast) -> Recipe:
        same = (each for each in self._measured if each.get("amax", Role.KEY) == "static")
        only = (each for each in same if not each.rounds[Role.FACTOR_B])
        return next(only, None) or parse(f"{cache.spelled('k')},{cache.spelled('v')}")
