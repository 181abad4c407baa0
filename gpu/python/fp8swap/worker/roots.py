"""Finds the models in this process, so that their layers have paths without `fp8swap.bind`."""

import gc
import importlib
import weakref
from collections.abc import Iterator
from types import ModuleType

from torch import nn

from .._runtime import scopes

_models: weakref.WeakSet[nn.Module] = weakref.WeakSet()


def every_module() -> list[nn.Module]:
    """Asking an object for its class can run code, so this goes by `type`."""
    found = (each for each in gc.get_objects() if issubclass(type(each), nn.Module))
    return [module for module in found if "_modules" in vars(module)]


def name_models() -> None:
    """A model is a module that no other holds. Where two share a part, the larger names it."""
    gc.collect()
    modules = every_module()
    held = {id(child) for module in modules for child in module.children()}
    roots = [module for module in modules if id(module) not in held]

    for root in sorted(roots, key=lambda root: sum(1 for _ in root.modules())):
        scopes.name_modules(root, is_provisional=True)
        _models.add(root)


def models() -> list[nn.Module]:
    return list(_models)


def modules_of_models() -> list[nn.Module]:
    return list({id(part): part for model in _models for part in model.modules()}.values())


def _blocks_of(module: nn.Module) -> Iterator[nn.Module]:
    """The items of its outermost lists that are more than one operation."""
    for name, child in module.named_children():
        if name.isdigit() and next(child.children(), None) is not None:
            yield child
        else:
            yield from _blocks_of(child)


def blocks() -> list[nn.Module]:
    return [block for model in _models for block in _blocks_of(model)]


def describe_models() -> dict[str, int | bool]:
    """What the cost model needs beyond the layers."""
    parts = modules_of_models()
    weights = {id(weight): weight for part in parts for weight in part.parameters(recurse=False)}
    return {
        "parameters": sum(x.numel() for x in weights.values() if not nn.parameter.is_lazy(x)),
        "generates": any(getattr(type(part), "can_generate", bool)() for part in parts),
    }


def _before_compiling(*_: object) -> None:
    if scopes.options.tracks_compiled and not _models:
        name_models()


def follow_compiler(module: ModuleType) -> None:
    """Paths cannot be found while a graph is being traced, so they are found just before."""
    if module.__name__ == "torch._dynamo":
        callbacks = importlib.import_module("torch._dynamo.callback")
        callbacks.on_compile_start(_before_compiling)


def install() -> None:
    scopes.options.find_roots = name_models
