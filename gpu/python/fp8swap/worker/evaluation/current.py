"""The evaluation in this process: its switches, its observer, its layers and its kept weights."""

import contextlib
import functools
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from ..._calibration.deriving import Sharing
from ..._calibration.gains import measure_gains
from ..._calibration.store import Store
from ..._emu.native import Role
from ..._emu.noise import rewind
from ..._emu.recipe import Recipe, parse
from ..._emu.statistics import Pool, Statistics
from ..._ops.calls import Call
from ..._ops.form import Form
from ..._runtime.layer import Layer
from ..._runtime.rules import Rule, Rules
from ..._runtime.scopes import Scope, options
from ..._runtime.switch import ENABLED
from ..._runtime.values import LayerValues
from ..._runtime.weights import KeptWeights
from .. import internals
from .observer import Observer
from .request import Calibration, Request
from .weight_cache import WeightCache

TAG = "_fp8swap_site"  # how a layer names the site that built it, in copies and pickles too

_COUNTS_AT_ONCE = 512

Selection = dict[str, Any]  # the members of an Evaluation that differ from plan to plan


def site_of(layer: Any) -> int | None:
    return getattr(layer, TAG, None)


class Probe(Layer):
    """A layer, with what it did in one evaluation."""

    def __init__(self, site: "Site", scope: Scope) -> None:
        recipe = parse(site.recipe_in(scope))
        values = evaluation.values_for(site.number, scope.path, recipe)
        self.is_uncalibrated = values is None and recipe.needs_values
        values = LayerValues() if self.is_uncalibrated else values
        super().__init__(recipe.text, scope.path, values, scope.is_loaded)

        self.site, self.scope = site, scope
        self.gains: list[dict[str, Any]] | None = None
        self.warnings: dict[str, None] = {}
        self.statistics: dict[int, Statistics] = defaultdict(lambda: Statistics(evaluation.pool))
        if not recipe.is_noisy and recipe.amax_sources[Role.FACTOR_B] != "delayed":
            self.kept = KeptWeights(evaluation.weight_cache)
        if self.state is not None:
            self.state.warn = self.warnings.setdefault
            self.state.is_weight_kept = evaluation.weight_cache.is_on
        self.reset()

    def with_recipe(self, text: str) -> Layer:
        """The same layer under another recipe, whose values must be in the store."""
        recipe = parse(text)
        if not recipe.needs_values:
            return Layer(text, self.path)
        values = evaluation.values_for(self.site.number, self.path, recipe)
        return Layer(text, self.path, values or LayerValues())

    def reset(self) -> None:
        self.calls, self.is_listed, self.is_bypassed = 0, False, False
        self.form: Form | None = None
        self.device = ""
        self.operands: dict[str, None] = {}
        self.measured: dict[str, Any] = {}  # by the baseline, as the workbench reads it
        self.traffic: Counter[str] = Counter()
        self.observe_with(evaluation.see_first_call)
        for statistics in self.statistics.values():
            statistics.included.clear()

    def describe(self, tensors: list[Tensor]) -> None:
        shapes = " ".join(f"[{','.join(str(int(n)) for n in x.shape)}]" for x in tensors)
        self.operands[f"{str(tensors[0].dtype).removeprefix('torch.')} {shapes}"] = None
        if not tensors[0].is_meta:
            self.device = str(tensors[0].device)


class Site(Rules):
    """Sites go by the numbers that the workbench gave them."""

    def __init__(self, number: int, recipe: str = "none", *rules: Rule) -> None:
        super().__init__(recipe, *rules)
        self.number = number
        self.is_compiled = False
        options.tracks_compiled |= self.has_state
        self.members: list[int] = []  # the sites whose work a fusion did

    needs_paths = True  # for the report, even without rules
    warns_of_other_root = False  # the workbench lists the rules that match nothing

    def key_in(self, scope: Scope) -> str:
        self.is_compiled = True
        return super().key_in(scope)

    def new_layer(self, scope: Scope) -> Layer:
        return Probe(self, scope)


@functools.lru_cache(maxsize=4)
def _store_at(folder: str, sharing: str) -> Store:
    return Store(Path(folder), Sharing(**json.loads(sharing)))


def open_store(calibration: Calibration) -> Store:
    return _store_at(calibration.store, json.dumps(calibration.sharing))


def rules_of(number: int, request: Request) -> tuple[Rule, ...]:
    return tuple(
        Rule(rule["glob"], rule["recipe"] or request.recipes[number], rule["ignore_case"])
        for rule in request.rules
        if rule["site"] in (None, number)
    )


class Evaluation:
    """Each `begin` starts the next one. What stays the same is kept from one to the next."""

    def __init__(self) -> None:
        self.request = Request()
        self.switches: dict[int, Site] = {}  # the sites that are on
        self._off: dict[int, Site] = {}
        self.called: list[Probe] = []  # in the order of their first calls
        self.pool = Pool(_COUNTS_AT_ONCE)
        self.notes: dict[str, None] = {}
        self.observer: Observer | None = None
        self.weight_cache = WeightCache()
        self.on_new_site: Callable[[], None] | None = None
        self._sites_called: set[int] = set()
        self._store: Store | None = None

        # By path and recipe: values that come from elsewhere, and go before those of calibration.
        self.given_values: Callable[[str, Recipe], LayerValues | None] | None = None

    @property
    def calls(self) -> int:
        return sum(probe.calls for probe in list(self.called))

    def note(self, text: str) -> None:
        self.notes[text] = None

    def values_for(self, number: int, path: str | None, recipe: Recipe) -> LayerValues | None:
        if self.given_values and (given := self.given_values(path or "", recipe)):
            return given
        if self._store is None or self.request.calibration is None or not recipe.needs_values:
            return None
        name = self.request.calibration.name_of(number, path)
        return None if name is None else self._store.values(name, recipe)

    def site(self, number: int | None) -> Site | None:
        """None where the code is to run as it was written."""
        if number is None:
            return None

        site = self.switches.get(number)
        if site is not None or not self.request.count_calls or is_compiling():
            return site
        if number not in self._off:
            self._off[number] = Site(number)
        return self._off[number]

    def begin(self, request: Request, observer: Observer | None = None) -> None:
        self.request, self.observer = request, observer
        rewind()
        self._switch(request)
        self._forget_layers()

    def exchange(self, other: Selection | None) -> Selection:
        """Goes on with another evaluation that is under way, or a new one. Returns this one."""
        new = {"request": Request(), "switches": {}, "called": [], "observer": None}
        other = other or new | {"_sites_called": set(), "_store": None}
        own = {name: getattr(self, name) for name in other}
        vars(self).update(other)
        return own

    def conclude(self) -> None:
        self.weight_cache.conclude()
        if self.observer:
            self.observer.conclude()

    def forget(self) -> None:
        """For a forked process, whose parent reports what came before."""
        self._forget_layers()
        if self.observer:
            self.observer.forget()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Code runs as it was written, and its calls are not counted."""
        before = self.switches, self.request
        self.switches, self.request = {}, Request()
        try:
            yield
        finally:
            self.switches, self.request = before

    def _switch(self, request: Request) -> None:
        """A site that stays as it was keeps its layers, with their casts and rounded weights."""
        before, self.switches, old_store = self.switches, {}, self._store
        calibration = request.calibration
        self._store = open_store(calibration) if calibration and not calibration.is_pass else None
        if self._store is not None:
            self._store.refresh()

        for number, recipe in request.recipes.items():
            recipe, rules = (recipe, rules_of(number, request)) if ENABLED else ("none", ())
            site = before.get(number)
            is_stale = site is not None and site.needs_values and self._store is not old_store
            if site is None or is_stale or (site.recipe, site.rules) != (recipe, rules):
                site = Site(number, recipe, *rules)
            self.switches[number] = site

        for number, site in before.items():
            if self.switches.get(number) is not site:
                site.release()

        # Else each selection would count towards the compiler's limit of graphs for one function.
        if before != self.switches and internals.has_compiled():
            torch.compiler.reset()

    def _forget_layers(self) -> None:
        for probe in self.called:
            probe.reset()
        self.called, self._sites_called = [], set()
        if not internals.is_in_bad_fork():
            for block in self.pool.blocks:
                block.zero_()

    def enlist(self, probe: Probe, form: Form | None, tensors: list[Tensor]) -> None:
        """Makes a layer part of this evaluation's report."""
        probe.form = probe.form or form
        if probe.is_listed:
            return

        probe.is_listed = True
        if tensors:
            probe.describe(tensors)
        probe.collect_into(probe.statistics if self.request.collect_statistics else None)
        probe.observe_with(self.observer)
        self.called.append(probe)

        if probe.site.number not in self._sites_called:
            self._sites_called.add(probe.site.number)
            if self.on_new_site:
                self.on_new_site()

    def see_first_call(self, call: Call) -> Any:
        assert isinstance(call.layer, Probe)
        self.enlist(call.layer, call.form, call.operands)
        if self.request.collect_statistics and call.layer.gains is None:
            call.layer.gains = measure_gains(call, call.layer.with_recipe)
        return call.run(call.layer) if self.observer is None else self.observer(call)


# Instrumented code reaches it by this one name, which torch.compile needs to stay the same object.
evaluation = Evaluation()
