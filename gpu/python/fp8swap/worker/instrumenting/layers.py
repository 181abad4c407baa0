"""Switches layers that are already built.

A layer keeps its plain class, as loaders test for exactly that, and only carries its site's number.
PyTorch's own classes are made to look at that number, so nothing that wraps a layer can hide it.
"""

import functools
from collections.abc import Callable
from typing import Any

from torch import nn
from torch.compiler import is_compiling

from ..._layers import make_builder
from ..._ops import modules, multihead
from .. import internals
from ..evaluation.current import TAG, Site, evaluation
from ..observers.flops.steps import count_attention, count_encoder

_PLAIN_ATTENTION, _PLAIN_ENCODER = nn.MultiheadAttention.forward, nn.TransformerEncoderLayer.forward


def _attend(module: Any, site: Site, /, *args: Any, **kwargs: Any) -> Any:
    steps = multihead.steps_of(module, site)
    if not steps.are_off():
        return multihead.attend(module, steps, *args, **kwargs)
    if is_compiling():
        return _PLAIN_ATTENTION(module, *args, **kwargs)
    return count_attention(_PLAIN_ATTENTION, module, site, *args, **kwargs)


def _encode(module: Any, site: Site, /, *args: Any, **kwargs: Any) -> Any:
    if not multihead.is_encoder_off(module, site):
        return multihead.encode(module, *args, **kwargs)
    if is_compiling():
        return _PLAIN_ENCODER(module, *args, **kwargs)
    return count_encoder(_PLAIN_ENCODER, module, site, *args, **kwargs)


_METHODS: list[tuple[tuple[type, ...], str, Callable[..., Any]]] = [
    ((nn.Linear,), "forward", modules.linear),
    ((nn.Bilinear,), "forward", modules.bilinear),
    ((nn.Conv1d, nn.Conv2d, nn.Conv3d), internals.CONVOLUTION_METHOD, modules.convolution),
    (
        (nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d),
        "forward",
        modules.transposed_convolution,
    ),
    ((nn.MultiheadAttention,), "forward", _attend),
    ((nn.TransformerEncoderLayer,), "forward", _encode),
]


class _RecipeInUse:
    """Gives a layer that is on the `fp8_recipe` that it would have under the patch."""

    def __get__(self, layer: Any, kind: type) -> str:
        site = evaluation.switches.get(getattr(layer, TAG, -1))
        if site is None:
            raise AttributeError("fp8_recipe")
        return site.recipe


def _make_switchable(kind: type, name: str, emulate: Callable[..., Any]) -> None:
    plain = getattr(kind, name)

    @functools.wraps(plain)
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        site = evaluation.site(self._fp8swap_site)
        if site is None:
            return plain(self, *args, **kwargs)
        return emulate(self, site, *args, **kwargs)

    setattr(kind, TAG, None)
    kind.fp8_recipe = _RecipeInUse()  # type: ignore[attr-defined]
    setattr(kind, name, method)


@functools.cache
def install() -> None:
    """Only once instrumented code swaps a class, so that a patch is verified without it."""
    for kinds, name, emulate in _METHODS:
        for kind in kinds:
            _make_switchable(kind, name, emulate)


def _tag(site: int, layer: nn.Module) -> None:
    vars(layer)[TAG] = site


def _tagged_base(site: int, plain: type) -> type:
    return type(plain.__name__, (plain,), {TAG: site})


def swap_class(callee: Any, site: int) -> Any:
    install()
    return make_builder(
        callee, functools.partial(_tag, site), functools.partial(_tagged_base, site)
    )
