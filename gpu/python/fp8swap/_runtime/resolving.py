"""Finds the layer that a call belongs to."""

import functools

from torch import nn
from torch.compiler import is_compiling

from .._emu.spelling import as_text
from .constants import constant
from .layer import Handle, Layer
from .models import find_scope
from .rules import Rules, by_name
from .scopes import SCOPE, UNBOUND, Scope, every_scope, running

# What a site is given: a recipe, rules, or a layer that has been found already.
Source = str | Rules | Layer

_of_recipe = functools.lru_cache(maxsize=1024)(Rules)


def _rules(source: str | Rules) -> Rules:
    if isinstance(source, Rules):
        return source
    text = as_text(source)
    return by_name.get(text) or _of_recipe(text)


def _resolve(source: str | Rules, scope: Scope | None, module: nn.Module | None) -> Layer:
    rules = _rules(source)
    if scope is None or scope.path is None:
        scope = find_scope(module) if rules.needs_paths else UNBOUND

    layer = rules.layer_in(scope)
    if scope is not UNBOUND or not rules.needs_paths:
        scope.layers[source] = layer
    return layer


@constant
def _needs_paths(name: str) -> bool:
    return len(_rules(name).every_rule) > 1 or _rules(name).has_state


@constant
def _only_key(name: str) -> str:
    return _rules(name).key_in(UNBOUND)


@constant
def _write_keys(name: str) -> str:
    """Into an attribute of every scope, so that a graph depends on the key and not on the path."""
    rules = _rules(name)
    for scope in list(every_scope):
        if scope.path is not None:
            setattr(scope, rules.name, rules.key_in(scope))
    return rules.name


@constant
def _running_key(name: str) -> str:
    return _rules(name).key_in(find_scope())


def _traced(source: Source, scope: Scope | None) -> str:
    name = source.name if isinstance(source, Rules) else as_text(source)
    if not _needs_paths(name):
        return _only_key(name)
    if scope is None or scope is UNBOUND:
        scope = running.scope
    return _running_key(name) if scope is None else getattr(scope, _write_keys(name))


def layer_at_call(source: Source) -> Handle:
    """For a site inside a function: its layer in the module that is running."""
    if is_compiling():
        return _traced(source, None)
    if isinstance(source, Layer):
        return source

    scope = running.scope
    return (scope or UNBOUND).layers.get(source) or _resolve(source, scope, None)


def layer_in_module(source: Source, module: nn.Module, scope: Scope | None = None) -> Handle:
    """For a site that built this module. `scope` is that of a part of it."""
    if is_compiling():
        return _traced(source, scope or getattr(module, SCOPE, None))
    if isinstance(source, Layer):
        return source

    scope = scope or module.__dict__.get(SCOPE, UNBOUND)
    return scope.layers.get(source) or _resolve(source, scope, module)
