"""Reaches a site without its patch, where a module multiplies by a parameter of its own.

Such are GPT-2's `Conv1D` and the experts of a mixture. While the module runs, each call of the
site's function on those parameters is taken to be the site.
"""

import ast
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from .._ops import calls
from .._runtime.rules import Rules
from .locating import name_of, parse_text
from .plans import PlannedSite

_GROUPED = "grouped_mm"
_FUNCTIONS = {"linear", "matmul", "mm", "addmm", "bmm", "baddbmm", _GROUPED}
_CASTS = Tensor.to, Tensor.type_as, Tensor.float, Tensor.half, Tensor.bfloat16, Tensor.contiguous


class OwnProduct(NamedTuple):
    function: str
    weights: tuple[str, ...]
    rules: Rules


def own_product(site: PlannedSite, module: nn.Module) -> OwnProduct | None:
    """None unless the site's text shows that it is one. A grouped product always takes experts."""
    tree = parse_text(site.text)
    if isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.MatMult):
        function = "matmul"
    elif isinstance(tree, ast.Call) and name_of(tree.func).lstrip("_") in _FUNCTIONS:
        function = name_of(tree.func).lstrip("_")
    else:
        return None

    attributes = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    named = {node.attr for node in attributes if name_of(node.value) == "self"}
    weights = [
        name
        for name, weight in module.named_parameters(recurse=False)
        if (weight.dim() == 3 if function == _GROUPED else weight.dim() > 1 and name in named)
    ]
    return OwnProduct(function, tuple(weights), site.rules) if weights else None


def _is_view(x: Tensor, weight: Tensor) -> bool:
    return x is weight or x._base is weight


class _Emulating(TorchFunctionMode):
    def __init__(self, products: list[tuple[str, Tensor, Rules]]) -> None:
        super().__init__()
        self.products = products

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        for x in calls.operands(func, args, kwargs):
            for function, weight, rules in self.products:
                if _is_view(x, weight) and func.__name__.strip("_") == function:
                    return calls.emulate(func, rules, *args, **kwargs)

        result = func(*args, **kwargs)
        if func in _CASTS and result is not args[0]:
            own = [each for each in self.products if _is_view(args[0], each[1])]
            self.products += [(function, result, rules) for function, _, rules in own]
        return result


class _Forward:
    """Stands as one module's `forward`. `before` is one that a hook had put there."""

    def __init__(self, module: nn.Module) -> None:
        self.module, self.before = module, vars(module).get("forward")
        self.products: list[OwnProduct] = []

    def _run(self, *args: Any, **kwargs: Any) -> Any:
        if self.before is not None:
            return self.before(*args, **kwargs)
        return type(self.module).forward(self.module, *args, **kwargs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # A weight that has been frozen is no parameter any more, and runs its products itself.
        parameters: Any = self.module._parameters
        products = [
            (product.function, parameters[name], product.rules)
            for product in self.products
            for name in product.weights
            if name in parameters
        ]
        if not products:
            return self._run(*args, **kwargs)

        # The compiler would keep a grouped product from the mode, and so leave it exact.
        if torch.compiler.is_compiling() and any([each[0] == _GROUPED for each in products]):
            return self._outside_graph(*args, **kwargs)
        with _Emulating(products):
            return self._run(*args, **kwargs)

    @torch._disable_dynamo
    def _outside_graph(self, *args: Any, **kwargs: Any) -> Any:
        return self(*args, **kwargs)


def intercept(module: Any, product: OwnProduct) -> None:
    if not isinstance(module.forward, _Forward):
        module.forward = _Forward(module)
    module.forward.products.append(product)


def release(module: Any) -> None:
    if isinstance(module.forward, _Forward):
        module.forward.products.clear()
