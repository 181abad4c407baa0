"""Emulating subclasses of PyTorch's layers.

They add the site's recipe to the layer and keep its class name, so checkpoints, `isinstance`,
pickles and initialisers that go by name all still work. Pickles name this module and these classes.
"""

import functools
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from torch.serialization import add_safe_globals

from ._emu.recipe import parse
from ._ops import modules, multihead
from ._runtime.models import follow_models
from ._runtime.rules import Rule, Rules, restore_rules
from ._runtime.scopes import Scope, options, repin_forward, scope_of


def _follow_if_stateful(recipe: str | Rules) -> None:
    if (recipe if isinstance(recipe, Rules) else parse(recipe)).has_state:
        options.tracks_compiled = True
        follow_models()


class _Emulating(nn.Module):
    fp8_recipe: str | Rules = "e4m3"

    def extra_repr(self) -> str:
        return ", ".join(filter(None, [super().extra_repr(), f"fp8={self.fp8_recipe}"]))

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        scope_of(self)  # which takes in the path that an older pickle has
        _follow_if_stateful(self.fp8_recipe)


class _EmulatingConvolution(_Emulating):
    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return modules.convolution(self, self.fp8_recipe, input, weight, bias)


class _EmulatingTransposed(_Emulating):
    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        return modules.transposed_convolution(self, self.fp8_recipe, input, output_size)


class Linear(_Emulating, nn.Linear):
    fp8_is_linear = True  # a fusion may stand in for exactly this class

    def forward(self, input: Tensor) -> Tensor:
        return modules.linear(self, self.fp8_recipe, input)


class Bilinear(_Emulating, nn.Bilinear):
    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        return modules.bilinear(self, self.fp8_recipe, input1, input2)


class Conv1d(_EmulatingConvolution, nn.Conv1d):
    pass


class Conv2d(_EmulatingConvolution, nn.Conv2d):
    pass


class Conv3d(_EmulatingConvolution, nn.Conv3d):
    pass


class ConvTranspose1d(_EmulatingTransposed, nn.ConvTranspose1d):
    pass


class ConvTranspose2d(_EmulatingTransposed, nn.ConvTranspose2d):
    pass


class ConvTranspose3d(_EmulatingTransposed, nn.ConvTranspose3d):
    pass


class MultiheadAttention(_Emulating, nn.MultiheadAttention):
    def forward(self, *args: Any, **kwargs: Any) -> Any:
        steps = multihead.steps_of(self, self.fp8_recipe)
        if steps.are_off():
            return super().forward(*args, **kwargs)
        return multihead.attend(self, steps, *args, **kwargs)


class TransformerEncoderLayer(_Emulating, nn.TransformerEncoderLayer):
    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if multihead.is_encoder_off(self, self.fp8_recipe):
            return super().forward(*args, **kwargs)
        return multihead.encode(self, *args, **kwargs)


EMULATING: dict[type, type[_Emulating]] = {
    kind.__bases__[1]: kind
    for kind in (
        Linear,
        Bilinear,
        Conv1d,
        Conv2d,
        Conv3d,
        ConvTranspose1d,
        ConvTranspose2d,
        ConvTranspose3d,
        MultiheadAttention,
        TransformerEncoderLayer,
    )
}

# These build layers of their own, which belong to the same site.
COMPOSITES = nn.TransformerEncoderLayer, nn.TransformerDecoderLayer, nn.Transformer

SWAPPABLE = frozenset({*EMULATING, *COMPOSITES})


def members_of(layer: nn.Module, given: list[Any]) -> list[nn.Module]:
    """The layers that PyTorch has built inside this one; not those that it was `given`."""
    if not isinstance(layer, COMPOSITES):
        return []

    foreign = {part for each in given if isinstance(each, nn.Module) for part in each.modules()}
    inside = list(layer.modules())[1:]
    return [part for part in inside if type(part) in EMULATING and part not in foreign]


def _blank(kind: type) -> Any:
    emulating = _emulating_class(kind)
    return emulating.__new__(emulating)


@functools.cache
def _emulating_class(kind: type) -> Any:
    if kind in EMULATING:
        return EMULATING[kind]

    # The subclass comes first, so that its own methods run, and its `super()` is the emulation.
    base = next(EMULATING[each] for each in kind.__mro__ if each in EMULATING)
    members = {
        "__module__": kind.__module__,
        "__reduce_ex__": lambda self, _: (_blank, (kind,), self.__getstate__()),
    }
    return type(kind.__name__, (kind, base), members)


def convert(layer: nn.Module, recipe: str | Rules) -> None:
    """Makes a layer that is already built emulate."""
    if not isinstance(layer, tuple(EMULATING)):
        return
    if not isinstance(layer, _Emulating):
        plain: type = type(layer)
        layer.__class__ = _emulating_class(plain)
        repin_forward(layer)
    vars(layer)["fp8_recipe"] = recipe
    _follow_if_stateful(recipe)


class Builder(functools.partial[nn.Module]):
    """What a swapped class stands as. Calling it builds a layer, and it can be a base class.

    `adopt` makes a built layer the site's. `as_base` gives the class to derive from.
    """

    plain: type
    adopt: Callable[[nn.Module], None]
    as_base: Callable[[type], type]

    def __mro_entries__(self, bases: Any) -> tuple[type, ...]:
        base: Any = self.as_base(self.plain)

        def initialise(layer: Any, /, *args: Any, **kwargs: Any) -> None:
            super(base, layer).__init__(*args, **kwargs)
            for member in members_of(layer, [*args, *kwargs.values()]):
                self.adopt(member)

        if self.plain in COMPOSITES:
            base.__init__ = initialise
        return (base,)


def _build(callee: Any, adopt: Callable[[nn.Module], None], /, *args: Any, **kwargs: Any) -> Any:
    layer = callee(*args, **kwargs)
    for member in [layer, *members_of(layer, [*args, *kwargs.values()])]:
        adopt(member)
    return layer


def make_builder(
    callee: Any, adopt: Callable[[nn.Module], None], as_base: Callable[[type], type]
) -> Any:
    """Models pass layer classes around, often with some arguments already bound.

    Any other callee is returned as it is.
    """
    plain = callee
    while isinstance(plain, functools.partial):
        plain = plain.func
    if not isinstance(plain, type) or plain not in SWAPPABLE:
        return callee

    builder = Builder(_build, callee, adopt)
    builder.plain, builder.adopt, builder.as_base = plain, adopt, as_base
    return builder


def _base_with(recipe: str | Rules, plain: type) -> type:
    _follow_if_stateful(recipe)
    return type(plain.__name__, (EMULATING.get(plain, plain),), {"fp8_recipe": recipe})


def swap_class(callee: Any, recipe: str | Rules) -> Any:
    adopt = functools.partial(convert, recipe=recipe)
    return make_builder(callee, adopt, functools.partial(_base_with, recipe))


def build(callee: Any, recipe: str, /, *args: Any, **kwargs: Any) -> nn.Module:
    """Older pickles name this, where a model keeps a swapped class."""
    return swap_class(callee, recipe)(*args, **kwargs)


# These only build a layer or its settings, so `torch.load` may take them under `weights_only`.
add_safe_globals([*EMULATING.values(), _blank, restore_rules, Rule, Scope])
