"""Rules, which give each layer of a site its recipe. Making them imports no PyTorch."""

from __future__ import annotations

import functools
import itertools
import os
import sys
import warnings
import weakref
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .._emu.recipe import Recipe, parse
from .globs import pattern_of
from .models import follow_compiling, follow_models
from .scopes import Scope, every_scope, options

if TYPE_CHECKING:
    from .layer import Layer
    from .values import LayerValues
    from .values_file import ValuesFile


@dataclass(frozen=True)
class Rule:
    """The recipe, or "none", of the modules whose path fits `glob`, and of those inside them."""

    glob: str
    recipe: str
    ignore_case: bool = False

    def matches(self, path: str) -> bool:
        return pattern_of(self.glob, self.ignore_case).match(path) is not None


def from_callers_folder(path: str | os.PathLike[str]) -> str:
    """The caller is that of the function that calls this."""
    file = sys._getframe(2).f_globals.get("__file__")
    return os.path.abspath(
        os.path.join(os.path.dirname(os.path.realpath(file)) if file else "", path)
    )


def _warn_of_other_root(rules: tuple[Rule, ...], path: str) -> None:
    """The program may hold the model in a module of its own, which the evaluator did not."""
    names = path.split(".")
    for depth, rule in itertools.product(range(1, len(names)), rules):
        if not rule.matches(".".join(names[depth:])):
            continue

        paths = (each for scope in list(every_scope) for each in (scope.path, scope.full_path))
        if not any(map(rule.matches, filter(None, paths))):
            warnings.warn(
                f"The rule for '{rule.glob}' matches no layer, as paths start at the outermost "
                f"module. If it is meant for '{'.'.join(names[:depth])}', call fp8swap.bind() "
                "with that module after building it.",
                stacklevel=1,
            )


def layer_name(path: str, site: str | None) -> str:
    """A site that builds layers has a module to itself. Any other shares its module."""
    return path if site is None else f"{path}@{site}"


class Rules:
    """Stands where a recipe can. A layer takes the last rule that it matches, or else `recipe`.

    `calibration` is the file of calibrated values, from the folder of the code that calls this.
    `site` names a site that builds no layers, in that file.
    """

    _numbers = itertools.count()
    warns_of_other_root = True

    def __init__(
        self,
        recipe: str,
        *rules: Rule,
        calibration: str | os.PathLike[str] | None = None,
        site: str | None = None,
    ) -> None:
        self.recipe, self.rules, self.site = recipe, rules, site
        self.calibration = None if calibration is None else from_callers_folder(calibration)
        self.name = f"rules_{next(Rules._numbers)}"  # torch.compile knows it by this
        by_name[self.name] = self
        if rules or calibration or site:
            options.tracks_compiled = True
            follow_compiling()
        if calibration or site:
            follow_models()

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_rules, (self.recipe, self.rules, self.calibration, self.site)

    def __deepcopy__(self, memo: Any) -> Rules:
        return self

    def __repr__(self) -> str:
        return f"{self.recipe} with {len(self.rules)} rule{'s' * (len(self.rules) != 1)}"

    @functools.cached_property
    def every_rule(self) -> tuple[Rule, ...]:
        """The recipe itself comes first, and any skip= and only= become rules."""
        parsed = parse(self.recipe)
        only, skip = (parsed.globs(name) for name in ("only", "skip"))
        for rule in self.rules:
            if parse(rule.recipe).globs("only") or parse(rule.recipe).globs("skip"):
                raise ValueError(f"The rule for '{rule.glob}' has skip= or only=. Add a rule.")

        return (
            Rule("*", "none" if only else parsed.numerics),
            *[Rule(glob, parsed.numerics, ignore_case=True) for glob in only],
            *[Rule(glob, "none", ignore_case=True) for glob in skip],
            *self.rules,
        )

    @functools.cached_property
    def needs_paths(self) -> bool:
        return len(self.every_rule) > 1 or self.has_state

    @functools.cached_property
    def has_state(self) -> bool:
        return any(parse(rule.recipe).has_state for rule in self.every_rule)

    @functools.cached_property
    def needs_values(self) -> bool:
        return any(parse(rule.recipe).needs_values for rule in self.every_rule)

    @functools.cached_property
    def _file(self) -> ValuesFile:
        from .values_file import ValuesFile

        if self.calibration is None:
            raise ValueError(
                f"'{self}' needs calibrated values, and no file of them is named. "
                "Write the plan or the patch with fp8swap and an evaluator, which saves one."
            )
        return ValuesFile(self.calibration)

    def check(self) -> None:
        """Raises now what its first layer would, for a bad recipe or calibration file."""
        if self.needs_values:
            _ = self._file

    def _values_in(self, scope: Scope, recipe: Recipe) -> LayerValues:
        from .values import LayerValues

        name = layer_name(scope.path or "", self.site)
        if (values := self._file.values(name, recipe)) is not None:
            return values

        if scope.path is None or not self._file.knows_module(scope.path):
            raise RuntimeError(
                f"{self.calibration} has no values for the layer '{name}'. If they are for a part "
                "of this model, call fp8swap.bind() with that part after building it."
            )
        warnings.warn(f"Calibration never reached {name}, so its scales are dynamic.", stacklevel=1)
        return LayerValues()

    def recipe_in(self, scope: Scope) -> str:
        if scope.is_provisional and scope.path and self.warns_of_other_root:
            _warn_of_other_root(self.rules, scope.path)

        paths = {scope.path or "", scope.full_path}
        return next(rule.recipe for rule in self.every_rule[::-1] if any(map(rule.matches, paths)))

    def key_in(self, scope: Scope) -> str:
        """What stands for its layer inside a compiled graph."""
        recipe = self.recipe_in(scope)
        if not parse(recipe).has_state:
            return recipe

        from .layer import OwnKey

        # Every scope gets a key, but only those that the site runs in have a layer.
        own = OwnKey(functools.partial(self.layer_in, scope))
        return scope.keys.setdefault(self, own).text

    def new_layer(self, scope: Scope) -> Layer:
        from .layer import Layer

        recipe = parse(self.recipe_in(scope))
        values = self._values_in(scope, recipe) if recipe.needs_values else None
        return Layer(recipe.text, scope.path, values, scope.is_loaded)

    def layer_in(self, scope: Scope) -> Layer:
        if self not in scope.layers:
            scope.layers[self] = self.new_layer(scope)
        return scope.layers[self]

    def release(self) -> None:
        """Drops its layers, with all that they hold."""
        for scope in list(every_scope):
            scope.layers.pop(self, None)
            scope.keys.pop(self, None)


def restore_rules(
    recipe: str, rules: tuple[Rule, ...], calibration: str | None, site: str | None
) -> Rules:
    """Pickles name this."""
    return Rules(recipe, *rules, calibration=calibration, site=site)


by_name: weakref.WeakValueDictionary[str, Rules] = weakref.WeakValueDictionary()
