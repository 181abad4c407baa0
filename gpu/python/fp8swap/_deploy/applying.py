"""`fp8swap.apply`: a saved plan, on a model whose source is not patched."""

import difflib
import os
import warnings
from collections.abc import Callable
from functools import partial

from torch import nn

from .._emu.recipe import parse
from .._layers import COMPOSITES, EMULATING, convert, members_of
from .._runtime.scopes import name_modules, scope_of
from .freezing.siblings import record_siblings
from .intercepting import intercept, own_product, release
from .locating import CONTAINERS, classes_at, layer_class, layers_from_source
from .plans import PlannedSite, read_plan

Modules = dict[str, nn.Module]  # by path

_APPLIED = "_fp8swap_applied"


def _is_in_model(site: PlannedSite, model: nn.Module) -> bool:
    """A plan may select sites in a library's other models too."""
    if site.paths is not None:
        return bool(site.paths)
    is_in_class = len(site.scope) > 1 or (bool(site.scope) and "(" not in site.text)
    return not is_in_class or bool(classes_at(site, model))


def _layers_that_ran(site: PlannedSite, modules: Modules) -> list[nn.Module]:
    """Nothing, unless this model has them all."""
    layers, paths = [], site.paths or []
    for path in paths:
        parent = modules.get(path.rpartition(".")[0]) if path else None
        if isinstance(parent, nn.MultiheadAttention):  # a step of it
            continue
        if not isinstance(modules.get(path), tuple(EMULATING)):
            return []

        layers.append(modules[path])
        built_parent = layer_class(site) in COMPOSITES or f"{path}.in_proj" in paths
        if isinstance(parent, nn.TransformerEncoderLayer) and built_parent:
            layers.append(parent)
    return layers


def _place(path: str, modules: Modules) -> tuple[type, str]:
    """The same for the layers that one line builds in each block or expert."""
    holder, _, name = path.rpartition(".")
    kind = type(modules.get(holder))
    return kind, "" if issubclass(kind, CONTAINERS) else name


def _layers(
    site: PlannedSite, model: nn.Module, modules: Modules, idle: Modules
) -> list[nn.Module]:
    """Those that the plan records. The source tells of any like them that ran nowhere in it."""
    ran, places = _layers_that_ran(site, modules), {_place(p, modules) for p in site.paths or []}
    is_base_class = "(" not in site.text  # whose layers may be in any place
    if ran and not is_base_class and not any(_place(path, modules) in places for path in idle):
        return ran

    built = layers_from_source(site, model)
    if built is None and site.paths is None:
        raise LookupError("has layers that only a run can show; save the plan after one")
    if built is None and site.paths and not ran:
        raise LookupError(f"ran in layers that this model lacks (it had {site.paths[0]})")

    built = [each for layer in built or [] for each in (layer, *members_of(layer, []))]
    return ran + [each for each in built if not ran or scope_of(each).path in idle]


def _convert(layer: nn.Module, site: PlannedSite) -> None:
    convert(layer, site.rules)
    vars(layer)[_APPLIED] = True


def _changes(
    site: PlannedSite, model: nn.Module, modules: Modules, idle: Modules
) -> list[Callable[[], None]]:
    """Raises the reason why the site cannot be applied."""
    if site.is_layer or (site.is_layer is None and layer_class(site) is not None):
        return [partial(_convert, layer, site) for layer in _layers(site, model, modules, idle)]

    owners = [modules.get(path) for path in site.paths or []]
    found = [(m, product) for m in owners if m is not None and (product := own_product(site, m))]
    if not owners or len(found) < len(owners):
        raise LookupError("is an operation in the model's code, which only the patch can change")
    return [partial(intercept, *pair) for pair in found]


def _warn_of_idle_rules(sites: list[PlannedSite], modules: Modules) -> None:
    paths = [*modules, *[f"{path}.in_proj" for path, m in modules.items() if scope_of(m).in_proj]]
    for rule in dict.fromkeys(rule for site in sites for rule in site.rules.rules):
        if not any(map(rule.matches, paths)):
            nearest = ", ".join(difflib.get_close_matches(rule.glob, paths, cutoff=0))
            message = f"The rule for '{rule.glob}' matches no layer. The nearest are {nearest}."
            warnings.warn(message, stacklevel=4)


def apply_plan(model: nn.Module, path: str | os.PathLike[str]) -> None:
    planned, groups = read_plan(path)
    sites = [site for site in planned if _is_in_model(site, model)]
    if planned and not sites:
        raise ValueError(
            f"No site of {path} is in this {type(model).__name__}. Is it the right plan?"
        )

    own = scope_of(model)
    name_modules(model, is_provisional=own.path is not None and not own.is_provisional)
    modules = {scope_of(module).path or "": module for module in model.modules()}
    recorded = {path for site in sites for path in site.paths or []}
    idle = {
        p: m for p, m in modules.items() if p not in recorded and isinstance(m, tuple(EMULATING))
    }
    found, refusals, left = [], [], []
    for site in sites:
        for rule in site.rules.every_rule:
            parse(rule.recipe)
        site.rules.check()
        try:
            found.append((site, _changes(site, model, modules, idle)))
        except LookupError as reason:
            if recorded and not site.paths:
                left.append(site.id)
            else:
                refusals.append(f"  {site.id} ({' '.join(site.text.split())}) {reason}")

    if refusals:
        advice = "Switch these off (--select kind:linear takes the layers alone), or use the patch:"
        raise ValueError("\n".join([f"{path} cannot be applied. {advice}", *refusals]))

    for module in model.modules():
        if vars(module).get(_APPLIED):  # by an earlier plan
            convert(module, "none")
        release(module)

    # A layer that a transformer layer holds may have a site of its own, which comes last.
    for _, changes in sorted(found, key=lambda pair: ":linear:" in pair[0].id):
        for change in changes:
            change()

    record_siblings(modules, groups, recorded)
    _warn_of_idle_rules(sites, modules)
    if left:
        message = "These sites did not run when the plan was measured, and are left as they are"
        warnings.warn(f"{message}: {', '.join(left)}", stacklevel=3)
