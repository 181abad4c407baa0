"""Sees to it that the store holds all that a selection needs, and only measures what it lacks."""

import contextlib
import fcntl
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...._calibration.store import Store, read_ranges
from ...._emu.recipe import Recipe, parse
from ...._runtime.rules import Rules
from ...._runtime.scopes import Scope
from ...._runtime.values_file import ValuesFile
from ...evaluation.current import open_store, rules_of
from ...evaluation.request import Calibration, Request
from ...faults import Refusal

_MOST_STORES = 8

# A site that is on calls its layers one by one, where PyTorch or a fusion would join them.
_SEEN_APART = "e4m3,amax=static"

_Place = tuple[str, int, Scope]  # a layer's name, its site and its module


@dataclass
class Prepared:
    """A selection whose values are all in the store."""

    calibration: Calibration
    store: Store
    recipes: dict[str, Recipe] = field(default_factory=dict)  # of layers that need values
    notes: list[str] = field(default_factory=list)
    passes: int = 0
    seconds: float = 0.0


def wanting_values(request: Request) -> dict[int, Rules]:
    """The sites that have a recipe which needs calibration."""
    rules = {
        site: Rules(recipe, *rules_of(site, request)) for site, recipe in request.recipes.items()
    }
    return {site: each for site, each in rules.items() if each.needs_values}


def _prune(stores: Path) -> None:
    by_use = sorted((each for each in stores.iterdir() if each.is_dir()), key=os.path.getmtime)
    for old in by_use[:-_MOST_STORES]:
        shutil.rmtree(old, ignore_errors=True)


def _open_given(path: str | None) -> ValuesFile | None:
    try:
        return ValuesFile(path) if path else None
    except (OSError, ValueError) as error:
        raise Refusal(str(error)) from None


@contextlib.contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Another worker that needs the same values waits here, and then finds them."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        os.utime(folder)
        (folder / "lock").touch()
    except OSError as error:
        raise Refusal(
            f"Cannot write {folder}: {error.strerror}. Set XDG_CACHE_HOME to another folder."
        ) from None

    with open(folder / "lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        yield


def _wanted_recipes(request: Request, layers: Iterable[_Place]) -> dict[str, Recipe]:
    """By name, for those of the layers that need values."""
    rules = wanting_values(request)
    recipes = {
        name: parse(rules[site].recipe_in(scope)) for name, site, scope in layers if site in rules
    }
    return {name: recipe for name, recipe in recipes.items() if recipe.needs_values}


def _pending(store: Store, wishes: list[dict[str, Recipe]]) -> dict[str, list[str]]:
    """Each layer's recipes that are still to be fitted."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for name, recipe in (pair for recipes in wishes for pair in recipes.items()):
        if store.is_pending(name, recipe):
            found[name][recipe.canonical] = recipe.text
    return {name: list(texts.values()) for name, texts in found.items()}


class Calibrator:
    def __init__(
        self,
        fingerprint: str,
        run_pass: Callable[[str, Request], object],
        expected: Sequence[tuple[int, str]] = (),
    ) -> None:
        """`run_pass` runs the model over the calibration data, under a label. The layers that are
        `expected`, by site and path, can be fitted in the same pass that takes their ranges.
        """
        self.fingerprint, self._run_pass, self._expected = fingerprint, run_pass, expected
        self._is_checked = False

    def _check_store(self, store: Store) -> None:
        """Once."""
        if not self._is_checked:
            _prune(store.folder.parent)
            if not store.is_whole():
                store.clear()
            self._is_checked = True

    def _has_other_stores(self, store: Store) -> bool:
        """A store's name is the code's key, a dash, and the fingerprint."""
        key = store.folder.name.partition("-")[0]
        stores = store.folder.parent.glob(f"{key}-*")
        return any(each.name.split("-")[1] != self.fingerprint for each in stores)

    def _is_fresh(self, given: ValuesFile, prepared: Prepared) -> bool:
        """Another machine has other bits, and so another fingerprint, but much the same ranges."""
        saved, measured = read_ranges(given), prepared.store.ranges
        both = saved.keys() & measured.keys()
        if given.about.get("fingerprint") == self.fingerprint or (
            both and all(saved[name].agrees_with(measured[name]) for name in both)
        ):
            return True

        prepared.notes.append(
            f"{given.path} is stale: it was made for another model or other data. This used a new "
            "calibration; save the plan again to keep that."
        )
        return False

    def _pass(self, label: str, prepared: Prepared, sites: list[int], **task: Any) -> None:
        calibration = replace(prepared.calibration, is_pass=True, **task)
        recipes = dict.fromkeys(sites, _SEEN_APART)
        self._run_pass(label, Request(recipes, calibration=calibration, count_calls=True))
        prepared.passes += 1
        prepared.store.refresh()

    def _measure_ranges(
        self,
        prepared: Prepared,
        ids: dict[int, str],
        given: ValuesFile | None,
        requests: list[Request],
    ) -> None:
        store = prepared.store
        if not store.sites:
            store.clear()  # of what a pass left that failed, or was cancelled
            if given and given.about.get("fingerprint") == self.fingerprint:
                store.add_ranges(read_ranges(given))
                store.complete(given.about["sites"])
            elif self._has_other_stores(store):
                prepared.notes.append(
                    "The weights or the data are new, so it was calibrated again."
                )

        if not store.sites >= set(ids.values()):
            names = ((prepared.calibration.name_of(*each), *each) for each in self._expected)
            places = [(name, site, Scope(path, path)) for name, site, path in names if name]
            wishes = [] if given else [_wanted_recipes(each, places) for each in requests]
            to_fit = _pending(store, wishes)
            self._pass("Calibrating", prepared, list(ids), takes_ranges=True, to_fit=to_fit)
            if not store.ranges:
                raise Refusal(
                    "Calibration ran no layer of this code. It must run the same model as the "
                    "evaluation does, on other data."
                )
            store.complete(ids.values())

    def _fit(
        self,
        prepared: Prepared,
        sites: list[int],
        wishes: list[dict[str, Recipe]],
        looks_ahead: bool,
    ) -> None:
        store = prepared.store

        # A search tries one layer after another, and one pass can serve many of its trials.
        pending = _pending(store, [prepared.recipes] if looks_ahead else [])
        by_site = {store.ranges[name].site: parse(texts[0]) for name, texts in pending.items()}
        ahead = {
            name: by_site[each.site] for name, each in store.ranges.items() if each.site in by_site
        }
        wanted = [ahead | prepared.recipes, *wishes]

        while _pending(store, wishes):
            before = _pending(store, wanted)
            self._pass("Calibrating for the weights", prepared, sites, to_fit=before)
            if _pending(store, wanted) == before:
                raise Refusal(
                    f"Calibration reached {next(iter(before))} once, but not in a later pass. "
                    "It must use the same data each time."
                )

    def prepare(
        self,
        request: Request,
        given_path: str | None,
        looks_ahead: bool,
        others: Sequence[Request] = (),
    ) -> Prepared:
        """The same passes also make the values of `others`."""
        assert request.calibration is not None
        started, calibration, requests = (
            time.perf_counter(),
            request.calibration,
            [request, *others],
        )
        store = open_store(calibration)
        prepared = Prepared(calibration, store)
        sites = (site for each in requests for site in wanting_values(each))
        ids = {site: calibration.sites[str(site)]["id"] for site in sites}
        numbers = {text: site for site, text in ids.items()}

        with _alone_in(store.folder):
            self._check_store(store)
            store.refresh()
            given = _open_given(given_path)
            self._measure_ranges(prepared, ids, given, requests)

            places = [
                (name, numbers[each.site], Scope(each.path, each.full_path))
                for name, each in store.ranges.items()
                if each.site in numbers
            ]
            wishes = [_wanted_recipes(each, places) for each in requests]
            prepared.recipes = wishes[0]
            if given and self._is_fresh(given, prepared):
                store.take_from(given, prepared.recipes)
            self._fit(prepared, list(ids), wishes, looks_ahead)

        prepared.seconds = time.perf_counter() - started
        return prepared

    def save(self, prepared: Prepared, path: Path) -> None:
        try:
            prepared.store.save(path, prepared.recipes, fingerprint=self.fingerprint)
        except OSError as error:
            raise Refusal(f"Cannot write {path}: {error.strerror or error}.") from None
