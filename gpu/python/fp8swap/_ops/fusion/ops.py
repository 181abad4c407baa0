"""What a fusion's statement calls.

The first four give their members' results, or None where the members are to run as they always did.
A member follows its own recipe, from `members` or from its layer, and otherwise the fusion's.
"""

from collections.abc import Sequence
from typing import Any

from ..._runtime.rules import Rules
from ..._runtime.switch import DEFAULT_RECIPE, is_idle
from .. import fusion

Recipes = Sequence[str | Rules | None]


def _recipes(recipe: str | Rules, members: Recipes, count: int) -> list[str | Rules]:
    return [recipe if own is None else own for own in members] if members else [recipe] * count


def fuse_layers(
    x: Any, *layers: Any, recipe: str | Rules = DEFAULT_RECIPE, members: Recipes = ()
) -> Any:
    """`layer(x)` for each of several linear layers."""
    if is_idle():
        return None
    return fusion.products.join_layers(x, layers, _recipes(recipe, members, len(layers)))


def fuse_linears(
    x: Any, *pairs: Any, recipe: str | Rules = DEFAULT_RECIPE, members: Recipes = ()
) -> Any:
    """`F.linear(x, weight, bias)` for each pair."""
    if is_idle():
        return None
    return fusion.products.join_linears(x, pairs, _recipes(recipe, members, len(pairs)))


def fuse_matmuls(
    x: Any, *others: Any, recipe: str | Rules = DEFAULT_RECIPE, members: Recipes = ()
) -> Any:
    """`x @ other` for each."""
    if is_idle():
        return None
    return fusion.products.join_matmuls(x, others, _recipes(recipe, members, len(others)))


def fuse_adds(*pairs: Any, recipe: str | Rules = DEFAULT_RECIPE, members: Recipes = ()) -> Any:
    """The sum of each pair, where one of each pair is a view, and the views tile one tensor."""
    if is_idle():
        return None
    return fusion.adds.join_adds(pairs, _recipes(recipe, members, len(pairs)))


class Unscaled:
    """Leaves the multiply and the product as they are."""

    def hold(self, scalar: Any) -> Any:
        return scalar

    def apply(self, factor: Any) -> Any:
        return factor

    def left(self, factor: Any) -> Any:
        return self.apply(factor)


def fuse_scale(recipe: str | Rules = DEFAULT_RECIPE, viewed: bool = False) -> Any:
    """For `x * scaled.hold(s)`, then `scaled.left(x) @ y`, or `scaled.apply(x)` in other products.

    `viewed` says that a view lies between the two.
    """
    if is_idle():
        return Unscaled()
    return fusion.scale.Scale(recipe, viewed)
