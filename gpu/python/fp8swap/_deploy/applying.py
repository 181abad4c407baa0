"""`fp8swap.apply`: a saved plan, on a model whose source is not patched."""

import difflib
import os
import warnings
from collections.abc import Callable
from functools import partial

from torch import nn

from .._emu.recipe import parse
from .._layers import EMULATING, convert, members_of
from .._runtime.scopes import name_modules, scope_of
from .freezing.siblings import record_siblings
from .intercepting import intercept, own_product, release
from .locating import classes_at, layer_class, layers_from_source
from .plans import PlannedSite, read_plan

Modules = dict[str, nn.Module]  # by path

_APPLIED = "_fp8swap_applied"


def _is_in_model(site: PlannedSite, model: nn.Module) -> bool:
    """A plan may select sites in a library's other models too."""
    if site.paths is not None:
        return bool(site.paths)
    is_in_class = len(site.scope) > 1 or (bool(site.scope) and "(" not in site.text)
    return not is_in_class or bool(classes_at(site, model))


def _layers_at(paths: list[str], modules: Modules) -> list[nn.Module] | None:
    layers = []
    for path in paths:
        parent = modules.get(path.rpartition(".")[0])
        if isinstance(parent, nn.MultiheadAttention):  # a step of it
            continue
        if not isinstance(modules.get(path), tuple(EMULATING)):
            return None

        layers.append(modules[path])
        if isinstance(parent, nn.TransformerEncoderLayer) and f"{path}.in_proj" in paths:
            layers.append(parent)
    return layers


def _layers(site: PlannedSite, model: nn.Module, modules: Modules) -> list[nn.Module]:
    layers = layers_from_source(site, model)
    if layers is not None:
        return [each for layer in layers for each in (layer, *members_of(layer, []))]
    if site.paths is None:
        raise LookupError("has layers that only a run can show; save the plan after one")

    layers = _layers_at(site.paths, modules)
    if layers is None:
        raise LookupError(f"ran in layers that this model lacks (it had {site.paths[0]})")
    return layers


def _convert(layer: nn.Module, site: PlannedSite) -> None:
    convert(layer, site.rules)
    vars(layer)[_APPLIED] = True


def _changes(site: PlannedSite, model: nn.Module, modules: Modules) -> list[Callable[[], None]]:
    """Raises the reason why the site cannot be applied."""
    if site.is_layer or (site.is_layer is None and layer_class(site) is not None):
        return [partial(_convert, layer, site) for layer in _layers(site, model, modules)]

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
    found, refusals, idle = [], [], []
    has_run = any(site.paths for site in sites)
    for site in sites:
        for rule in site.rules.every_rule:
            parse(rule.recipe)
        site.rules.check()
        try:
            found.append((site, _changes(site, model, modules)))
        except LookupError as reason:
            if has_run and not site.paths:
                idle.append(site.id)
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

    record_siblings(modules, groups)
    _warn_of_idle_rules(sites, modules)
    if idle:
        message = "These sites did not run when the plan was measured, and are left as they are"
        warnings.warn(f"{message}: {', '.join(idle)}", stacklevel=3)
