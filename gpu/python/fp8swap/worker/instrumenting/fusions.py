"""The fusions of instrumented code, with sites' numbers in place of recipes."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from torch import Tensor
from torch.compiler import is_compiling

from ..._ops.calls import operands
from ..._ops.cast import is_floating
from ..._ops.form import Form
from ..._ops.forms import Sum
from ..._ops.fusion import ops
from ..._ops.fusion.scale import Scale
from ..._runtime.resolving import Source, layer_at_call, layer_in_module
from ..._runtime.switch import ENABLED
from ..evaluation.current import Probe, Site, evaluation, site_of

Numbers = Sequence[int | None]

_PRODUCT, _SUM = Form(), Sum()


@contextlib.contextmanager
def _counting_once(layers: list[Any], form: Form, tensors: list[Tensor]) -> Iterator[set[Probe]]:
    """However the work is then split, the layers left in the set have had one more call."""
    before = {layer: layer.calls for layer in layers}
    for layer in layers:
        evaluation.enlist(layer, form, tensors)

    counted = set(layers)
    yield counted
    for layer, calls in before.items():
        layer.calls = calls + (layer in counted)


def _count_call(site: Site, form: Form, first: Any) -> None:
    if is_floating(first):
        with _counting_once([layer_at_call(site)], form, [first]):
            pass


def _fuse(function: Callable[..., Any], *args: Any, recipe: int, members: Numbers = ()) -> Any:
    site, is_sum = evaluation.site(recipe), function is ops.fuse_adds
    first, form = (args[0][0], _SUM) if is_sum else (args[0], _PRODUCT)
    if site is None or not is_floating(first):
        return None
    if recipe not in evaluation.switches:
        return _count_call(site, form, first)

    if function is ops.fuse_layers:
        members = [site_of(module) for module in args[1:]]
    own = [None if member is None else evaluation.switches.get(member) for member in members]
    if is_compiling():
        return function(*args, recipe=site, members=own)

    if function is ops.fuse_layers and None not in members:
        layers = [layer_in_module(s or site, m) for s, m in zip(own, args[1:], strict=True)]
    else:
        layers = [layer_at_call(each or site) for each in own]

    whole = layer_at_call(site)
    with _counting_once([whole, *layers], form, [first]) as counted:
        results = function(*args, recipe=site, members=own)
        counted -= {x for x in counted if x is not whole and (x.site is site or results is None)}

    if results is not None:
        site.members = [member for member in members if member is not None]
    elif ENABLED:
        evaluation.note("A fusion left its members apart: they are not plain layers or tensors.")
    return results


fuse_adds = functools.partial(_fuse, ops.fuse_adds)
fuse_layers = functools.partial(_fuse, ops.fuse_layers)
fuse_linears = functools.partial(_fuse, ops.fuse_linears)
fuse_matmuls = functools.partial(_fuse, ops.fuse_matmuls)


class _CountedScale(Scale):
    def __init__(self, site: Site, is_viewed: bool, members: Numbers) -> None:
        super().__init__(site, is_viewed)
        self._site, self._members = site, members

    def multiply(self, callee: Any, source: Source, factor: float, args: Any, kwargs: Any) -> Any:
        if is_compiling() or not (tensors := operands(callee, args, kwargs)):
            return super().multiply(callee, source, factor, args, kwargs)

        self._site.members = [member for member in self._members if member is not None]
        with _counting_once([layer_at_call(self._site)], _PRODUCT, tensors):
            return super().multiply(callee, source, factor, args, kwargs)


class _WatchedScale(ops.Unscaled):
    def __init__(self, site: Site) -> None:
        self._site = site

    def apply(self, factor: Any) -> Any:
        _count_call(self._site, _PRODUCT, factor)
        return factor


_UNSCALED = ops.Unscaled()


def fuse_scale(recipe: int, viewed: bool = False, members: Numbers = ()) -> Any:
    site = evaluation.site(recipe)
    if site is None:
        return _UNSCALED
    if recipe in evaluation.switches and ENABLED:
        return _CountedScale(site, viewed, members)
    return _WatchedScale(site)
