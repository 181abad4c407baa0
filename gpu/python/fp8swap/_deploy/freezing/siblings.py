"""Finds the layers that a module calls on one and the same input.

A plan has them for the modules that its baseline ran. For others, they are read from `forward`.
"""

import ast
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..locating import definition_of

_RECORDED = "_fp8swap_siblings"


class LayerCall(NamedTuple):
    """`self.<layer>(<variable>)`"""

    layer: str
    variable: str


class Gating(NamedTuple):
    """`self.<down>(self.<activation>(self.<gate>(x)) * self.<up>(x))`"""

    down: str
    activation: str
    gate: str
    up: str


def _split(node: ast.AST | None) -> tuple[str, ast.expr | None]:
    """NAME and the argument of `self.NAME(argument)`."""
    match node:
        case ast.Call(ast.Attribute(ast.Name("self"), name), [argument], []):
            return name, argument
    return "", None


def _as_layer_call(node: ast.AST | None) -> LayerCall | None:
    name, argument = _split(node)
    return LayerCall(name, argument.id) if isinstance(argument, ast.Name) else None


def _in_running_order(node: ast.AST) -> Iterator[ast.AST]:
    """Each node comes after its parts, and an assignment's value before its targets."""
    parts = list(ast.iter_child_nodes(node))
    is_assignment = isinstance(node, (ast.Assign, ast.AnnAssign, ast.NamedExpr))
    for part in reversed(parts) if is_assignment else parts:
        yield from _in_running_order(part)
    yield node


def _may_write_in_place(node: ast.AST) -> bool:
    match node:
        case ast.AugAssign() | ast.Subscript(ctx=ast.Store()) | ast.keyword("out" | "inplace"):
            return True
        case ast.Attribute(attr=name):
            return name.endswith("_")
    return False


def _runs_in(block: list[ast.stmt], layers: set[str]) -> Iterator[list[str]]:
    """A run ends where its variable may change. A nested block has runs of its own."""
    runs: dict[str, list[str]] = {}
    for statement in block:
        is_simple = not hasattr(statement, "body")
        for node in _in_running_order(statement):
            call, ended = _as_layer_call(node), []
            if call and is_simple and call.layer in layers:
                runs.setdefault(call.variable, []).append(call.layer)
            elif _may_write_in_place(node):
                ended = list(runs)
            elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
                ended = [node.id]
            elif isinstance(node, ast.Call) and not (call and call.layer in layers):
                ended = [each.id for each in node.args if isinstance(each, ast.Name)]
            yield from [runs.pop(variable) for variable in ended if variable in runs]

        for name in ("body", "orelse"):
            yield from _runs_in(getattr(statement, name, []), layers)
    yield from runs.values()


def record_siblings(modules: dict[str, Any], groups: list[list[str]], ran: set[str]) -> None:
    """All go by their paths. A plan with no groups at all may be too old to have any."""
    parents = {path.rpartition(".")[0] for path in ran if groups}
    for path, module in modules.items():
        vars(module).pop(_RECORDED, None)
        if path in parents:
            vars(module)[_RECORDED] = []
    for paths in groups:
        if (parent := modules.get(paths[0].rpartition(".")[0])) is not None:
            names = [path.rpartition(".")[2] for path in paths]
            vars(parent).setdefault(_RECORDED, []).append(names)


def siblings_in(module: Any, layers: set[str]) -> list[list[str]]:
    if _RECORDED not in vars(module):
        return find_siblings(type(module), layers)
    return [[name for name in names if name in layers] for names in vars(module)[_RECORDED]]


def find_siblings(kind: Any, layers: set[str]) -> list[list[str]]:
    """Groups of these attributes, each in the order of its calls. No layer is in two."""
    groups: list[list[str]] = []
    for run in _runs_in(getattr(definition_of(kind.forward), "body", []), layers):
        names = [*run, *[name for group in groups for name in group]]
        if len(run) > 1 and len(set(names)) == len(names):
            groups.append(run)
    return groups


def find_gating(kind: Any) -> Gating | None:
    """For a `forward` that returns the gated product of its one argument, and does nothing else."""
    match definition_of(kind.forward):
        case ast.FunctionDef(args=ast.arguments(args=[_, ast.arg(x)]), body=body):
            pass
        case _:
            return None

    match body:
        case [ast.Assign([ast.Name(a)], value), ast.Return(ast.Name(b))] if a == b:
            down, product = _split(value)
        case [ast.Return(result)]:
            down, product = _split(result)
        case _:
            return None

    if not isinstance(product, ast.BinOp) or not isinstance(product.op, ast.Mult):
        return None
    activation, inner = _split(product.left)
    gate, up = _as_layer_call(inner), _as_layer_call(product.right)
    if gate and up and gate.variable == up.variable == x:
        return Gating(down, activation, gate.layer, up.layer)
    return None
