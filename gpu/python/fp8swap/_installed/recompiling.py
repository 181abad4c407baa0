"""Compiles a module's source again with some sites swapped, and gives its functions that code.

The spellings are those that a patch would write. Functions and classes keep their identity, so
whatever has imported, wrapped or subclassed them follows.
"""

import ast
import functools
import gc
import inspect
import sys
import types
from collections.abc import Iterator
from types import CodeType, ModuleType
from typing import Any

from .. import _spellings
from .._runtime.rules import Rules
from .swapping import Site

_SPELLINGS, _RECIPES = "__fp8swap_spellings__", "__fp8swap_recipes__"
_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef
_CUT = "..."  # ends a text that was too long

Definitions = tuple[Any, ...]  # the functions and classes around a node, the outermost first

_first_bases: dict[type, tuple[type, ...]] = {}


def _candidates(node: ast.AST, around: Definitions = ()) -> Iterator[tuple[Any, Definitions]]:
    """What may be a site. A base class counts as inside its class."""
    is_definition = isinstance(node, (*_FUNCTIONS, ast.ClassDef))
    body, bases = (getattr(node, name, []) if is_definition else [] for name in ("body", "bases"))

    for child in ast.iter_child_nodes(node):
        inner = (*around, node) if child in body or child in bases else around
        if child in bases or isinstance(child, (ast.Call, ast.BinOp, ast.AugAssign)):
            yield child, inner
        yield from _candidates(child, inner)


def _find(site: Site, tree: ast.Module, source: str) -> tuple[Any, Definitions]:
    wanted = "".join(site.text.split())

    def reads_alike(node: ast.AST) -> bool:
        text = "".join((ast.get_source_segment(source, node) or "").split())
        return text == wanted or (wanted.endswith(_CUT) and text.startswith(wanted[: -len(_CUT)]))

    found = [
        (node, around)
        for node, around in _candidates(tree)
        if ".".join(each.name for each in around) == site.scope and reads_alike(node)
    ]
    if site.repeat >= len(found):
        raise RuntimeError(
            f"The installed {site.module} lacks `{site.text}` in {site.scope}, which this code "
            "swaps. Install the version that the patch was made for, make the patch again, or "
            "set FP8SWAP=off."
        )
    return sorted(found, key=lambda pair: (pair[0].lineno, pair[0].col_offset))[site.repeat]


class _Swapper(ast.NodeTransformer):
    def __init__(self, numbers: dict[ast.AST, int], names: dict[str, Any]) -> None:
        self._numbers, self._names = numbers, names

    def _is_tensor_method(self, callee: ast.expr) -> bool:
        """torch.compile traces `target(x).matmul`, but not `swap(x.matmul)`."""
        root = callee
        while isinstance(root, ast.Attribute):
            root = root.value

        is_in_module = isinstance(self._names.get(getattr(root, "id", "")), ModuleType)
        tensor = getattr(sys.modules.get("torch"), "Tensor", None)
        return not is_in_module and hasattr(tensor, getattr(callee, "attr", ""))

    def _swapped(self, node: Any, recipe: ast.expr) -> ast.AST:
        def call(name: str, *operands: ast.expr) -> ast.Call:
            function = ast.Attribute(ast.Name(_SPELLINGS, ast.Load()), name, ast.Load())
            return ast.copy_location(ast.Call(function, [*operands, recipe], []), node)

        name = "add" if isinstance(getattr(node, "op", None), ast.Add) else "matmul"
        match node:
            case ast.BinOp():
                return call(name, node.left, node.right)
            case ast.AugAssign(target=ast.Name(id=variable)):
                value = call(f"i{name}", ast.Name(variable, ast.Load()), node.value)
                return ast.copy_location(ast.Assign([node.target], value), node)
            case ast.AugAssign():
                node.target.value = call("target", node.target.value)  # type: ignore[union-attr]
            case ast.Call() if self._is_tensor_method(node.func):
                node.func.value = call("target", node.func.value)  # type: ignore[attr-defined]
            case ast.Call():
                node.func = call("swap", node.func)
            case _:
                return call("swap", node)
        return node

    def visit(self, node: ast.AST) -> ast.AST:
        self.generic_visit(node)
        if node not in self._numbers:
            return node

        number = ast.Constant(self._numbers[node])
        return self._swapped(
            node, ast.Subscript(ast.Name(_RECIPES, ast.Load()), number, ast.Load())
        )


def _code_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _code_in(constant)


def _replace_code(names: dict[str, Any], compiled: CodeType, changed: list[Any]) -> None:
    """The code of a decorated function begins at its first decorator."""
    starts = {(node.name, [*node.decorator_list, node][0].lineno) for node in changed}
    new = {(code.co_name, code.co_firstlineno): code for code in _code_in(compiled)}

    for function in gc.get_referrers(names):
        if type(function) is types.FunctionType and function.__globals__ is names:
            start = function.__code__.co_name, function.__code__.co_firstlineno
            if start in starts:
                function.__code__ = new[start]


def _replace_base(module: ModuleType, base: Any, around: Definitions, recipe: str | Rules) -> None:
    """That of a class which has been made already."""
    kind: Any = functools.reduce(getattr, [each.name for each in around], module)
    bases = list(_first_bases.setdefault(kind, kind.__bases__))
    index = around[-1].bases.index(base)
    bases[index] = _spellings.swap(bases[index], recipe)
    kind.__bases__ = types.resolve_bases(bases)


def recompile(module: ModuleType, sites: dict[Site, str | Rules]) -> None:
    source, names = inspect.getsource(module), vars(module)
    tree = ast.parse(source)
    found = [_find(site, tree, source) for site in sites]
    names[_SPELLINGS], names[_RECIPES] = _spellings, tuple(sites.values())

    changed = [each for _, around in found for each in around if isinstance(each, _FUNCTIONS)]
    for (node, around), recipe in zip(found, sites.values(), strict=True):
        if not any(isinstance(each, _FUNCTIONS) for each in around):
            _replace_base(module, node, around, recipe)

    _Swapper({node: number for number, (node, _) in enumerate(found)}, names).visit(tree)
    compiled = compile(
        ast.fix_missing_locations(tree), names["__file__"], "exec", dont_inherit=True
    )
    _replace_code(names, compiled, changed)
