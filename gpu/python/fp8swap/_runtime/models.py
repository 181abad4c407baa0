"""Finds the models in this process, so that their layers have paths without `fp8swap.bind`."""

from __future__ import annotations

import functools
import gc
import sys
import weakref
from types import ModuleType
from typing import TYPE_CHECKING, Any

from . import scopes
from .imports import after_import
from .switch import ENABLED

if TYPE_CHECKING:
    from torch import nn

_models: weakref.WeakSet[nn.Module] = weakref.WeakSet()


def every_module() -> list[nn.Module]:
    """Asking an object for its class can run code, so this goes by `type`."""
    base = sys.modules["torch"].nn.Module
    found = (each for each in gc.get_objects() if issubclass(type(each), base))
    return [module for module in found if "_modules" in vars(module)]


def name_models(*known: nn.Module) -> None:
    """A model is a module that no other holds. Where two share a part, the larger names it.

    `known` modules count even where `gc.freeze` hides them.
    """
    gc.collect()
    parts = (part for module in known for part in module.modules())
    modules = {id(module): module for module in (*every_module(), *parts)}.values()
    held = {id(child) for module in modules for child in module.children()}
    roots = [module for module in modules if id(module) not in held]

    for root in sorted(roots, key=lambda root: sum(1 for _ in root.modules())):
        scopes.name_modules(root, is_provisional=True)
        scopes.scope_of(root).is_helper = not (root._modules or root._parameters or root._buffers)
        _models.add(root)


def find_scope(module: nn.Module | None = None) -> scopes.Scope:
    """The slow way, for a module that has no path yet, or a call that began before it had one."""
    given = [] if module is None else [module]
    is_unnamed = any(scopes.scope_of(each).path is None for each in given)
    if is_unnamed or scopes.innermost_scope(module) is scopes.UNBOUND:
        name_models(*given, *scopes.running_modules())
    return scopes.innermost_scope(module)


def models() -> list[nn.Module]:
    return list(_models)


def _before_compiling(*_: object) -> None:
    """Paths cannot be found while a graph is being traced, so they are found just before."""
    if scopes.options.tracks_compiled:
        if any(scopes.scope_of(module).path is None for module in every_module()):
            name_models()


def _follow_dynamo(dynamo: ModuleType) -> None:
    """`torch.compiler.reset` clears every callback, so ours is put back."""
    clear = dynamo.callback_handler.clear

    def clear_others() -> None:
        clear()
        dynamo.on_compile_start(_before_compiling)

    dynamo.callback_handler.clear = clear_others
    dynamo.on_compile_start(_before_compiling)


def _follow_loading(torch: ModuleType) -> None:
    load = torch.nn.Module.load_state_dict

    @functools.wraps(load)
    def load_state_dict(model: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        result = load(model, *args, **kwargs)
        for module in model.modules():
            scopes.mark_loaded(module)
        return result

    torch.nn.Module.load_state_dict = load_state_dict


@functools.cache
def follow_compiling() -> None:
    """For layers that need their paths."""
    if ENABLED:
        after_import("torch._dynamo", _follow_dynamo)


@functools.cache
def follow_models() -> None:
    """For layers with state: each needs its own path, and to know whether its model resumes."""
    follow_compiling()
    if ENABLED:
        after_import("torch", _follow_loading)
