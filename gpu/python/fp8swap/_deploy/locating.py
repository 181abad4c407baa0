"""Finds the layers that a site built from the model's source, where no run has shown them."""

import ast
import functools
import inspect
import itertools
import textwrap
from collections.abc import Iterator
from typing import Any

from torch import nn

from .._layers import SWAPPABLE
from .plans import PlannedSite

CONTAINERS = nn.Sequential, nn.ModuleList, nn.ModuleDict


def classes_at(site: PlannedSite, model: nn.Module) -> set[type]:
    """Those of the model's classes that hold the site in their body, or as their base."""
    kinds = {kind for module in model.modules() for kind in type(module).__mro__}
    stem = site.file.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
    scope = ".".join([*site.scope, ""])
    return {
        kind
        for kind in kinds
        if kind.__module__.rpartition(".")[2] in (stem, "__main__")
        and scope.startswith(kind.__qualname__.replace(".<locals>", "") + ".")
    }


def parse_text(text: str) -> ast.expr | None:
    try:
        return ast.parse(f"({text}\n)", mode="eval").body
    except SyntaxError:  # a long text is cut
        return None


@functools.lru_cache(maxsize=256)
def definition_of(source: Any) -> ast.AST:
    """Of a class or a function. It is `pass` where the source cannot be had."""
    try:
        return ast.parse(textwrap.dedent(inspect.getsource(source))).body[0]
    except (OSError, TypeError, SyntaxError):
        return ast.Pass()


def name_of(callee: ast.expr) -> str:
    return getattr(callee, "attr", getattr(callee, "id", ""))


def layer_class(site: PlannedSite) -> type | None:
    """The class that its text names, if that is one of PyTorch's layers."""
    name = site.text.partition("(")[0].rpartition(".")[2].strip()
    return next((kind for kind in SWAPPABLE if kind.__name__ == name), None)


def _attribute(statement: ast.stmt) -> str | None:
    """NAME in `self.NAME = ...` and `self.NAME.append(...)`; "" in `super().__init__(...)`."""
    target: Any = getattr(statement, "target", getattr(statement, "targets", [None])[0])
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        target = getattr(statement.value.func, "value", None)
        if name_of(getattr(target, "func", target)) in ("super", "self"):
            return ""

    target = target.value if isinstance(target, ast.Subscript) else target
    is_own = isinstance(target, ast.Attribute) and name_of(target.value) == "self"
    return target.attr if is_own else None


def _built_calls(kind: type, method: str, plain: type) -> list[tuple[ast.Call, str | None]]:
    """Each call of this layer class in the method, in order, with the attribute that it goes to."""
    functions = getattr(definition_of(kind), "body", [])
    nodes = (n for f in functions if getattr(f, "name", "") == method for n in ast.walk(f))
    simple = [n for n in nodes if isinstance(n, ast.stmt) and not hasattr(n, "body")]
    calls = [
        (call, _attribute(statement))
        for statement in simple
        for call in ast.walk(statement)
        if isinstance(call, ast.Call) and name_of(call.func) == plain.__name__
    ]
    return sorted(calls, key=lambda found: (found[0].lineno, found[0].col_offset))


def _held(module: Any, plain: Any) -> Iterator[nn.Module]:
    """Through containers, and the wrappers that peft puts around a layer."""
    module = getattr(module, "base_layer", module)
    if type(module) in CONTAINERS:
        yield from itertools.chain.from_iterable(_held(child, plain) for child in module.children())
    elif isinstance(module, plain) and type(module).__module__.startswith(("torch.", "fp8swap.")):
        yield module


def _built_by(site: PlannedSite, owner: nn.Module, kind: type, plain: type) -> list[Any] | None:
    wanted, calls = parse_text(site.text), _built_calls(kind, site.scope[-1], plain)
    same = [found for found in calls if wanted and ast.dump(found[0]) == ast.dump(wanted)]
    if len(same) > 1:  # the ordinal then tells, unless other kinds of layer share the count
        ordinal = int(site.id.rpartition(":")[2])
        is_counted = len(calls) == sum(
            len(_built_calls(kind, site.scope[-1], k)) for k in SWAPPABLE
        )
        same = [found for found in calls[ordinal:][:1] if found in same and is_counted]
    if not same or (name := same[0][1]) is None:
        return None

    holders = [getattr(owner, name, None)] if name else list(owner.children())
    layers = [layer for holder in holders for layer in _held(holder, plain)]
    sharing = [call for call, other in calls if other == name]
    if not name and not isinstance(owner, CONTAINERS):
        return None
    if len(sharing) == 1 or not layers:
        return layers
    return [layers[sharing.index(same[0][0])]] if len(sharing) == len(layers) else None


def layers_from_source(site: PlannedSite, model: nn.Module) -> list[nn.Module] | None:
    """None where the source alone does not tell."""
    kinds, plain = classes_at(site, model), layer_class(site)
    owners = [(m, kind) for m in model.modules() for kind in kinds if isinstance(m, kind)]
    if plain is None or not owners:
        return None
    if "(" not in site.text:  # a base class
        return [owner for owner, _ in owners]

    found = [_built_by(site, owner, kind, plain) for owner, kind in owners]
    return None if None in found else [layer for layers in found for layer in layers or []]
