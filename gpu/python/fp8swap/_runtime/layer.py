"""A layer: one site as one module runs it. All rounding goes through here, on plain tensors."""

from __future__ import annotations

import functools
import itertools
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._emu import launch
from .._emu.amax import measure_amax
from .._emu.launch import Kind, Piece
from .._emu.native import Operation, Role
from .._emu.pairs import Pair, Side
from .._emu.recipe import Recipe, parse
from .._emu.statistics import Statistics
from .repeats import Repeat, can_repeat
from .state import State
from .values import LayerValues, StoredWeight
from .weights import KeptWeights

_MOST_PAIRS = 64

# It is handed a product of ours: the layer, both factors, their roles, and what computes it.
Audit = Callable[["Layer", Tensor, Tensor, tuple[int, int], Callable[[], Tensor]], Tensor]

_numbers = itertools.count()
_own_keys: weakref.WeakValueDictionary[str, OwnKey] = weakref.WeakValueDictionary()


class OwnKey:
    """For a layer with state, which no other of its recipe can stand for. It lasts while held."""

    def __init__(self, find: Callable[[], Any]) -> None:
        self.find, self.text = find, f"#{next(_numbers)}"
        _own_keys[self.text] = self


def _effective_recipe(recipe: Recipe, values: LayerValues | None) -> Recipe:
    """A search would give each part of a fused layer another scale than the one that they share."""
    searches_whole = recipe.fit == "search" and recipe.get("block", Role.FACTOR_B) == "tensor"
    is_shared = values is not None and "b" in values.amaxes
    return parse(f"{recipe.text},b.fit=nearest") if searches_whole and is_shared else recipe


class Layer:
    def __init__(
        self,
        recipe: str,
        path: str | None = None,
        values: LayerValues | None = None,
        resumes: bool = False,
    ) -> None:
        """It `resumes` if its module has loaded a state_dict."""
        self.recipe = _effective_recipe(parse(recipe), values)
        self.path = path
        self.key = recipe  # what an op inside a compiled graph finds it by
        self.calls = 0
        self.observe_with(None)
        self.kept: KeptWeights | None = None  # where rounded weights are kept between calls
        self.audit: Audit | None = None
        self._products: dict[int, Layer] = {}
        self._statistics: dict[int, Statistics] | None = None
        self._pairs: dict[tuple[Any, ...], Pair] = {}
        self._last_pair: Pair | None = None
        self._repeat: Repeat | None = None

        self.state: State | None = None
        self._cast: Callable[..., Tensor] = launch.cast_values
        self._encode: Callable[..., tuple[Tensor, Tensor]] = launch.encode
        self._casts_apart = False
        if self.recipe.has_state or values is not None:
            self.use_state(State(self.recipe, path or "a layer", values, resumes))

    def use_state(self, state: State) -> None:
        self._own_key = OwnKey(weakref.ref(self))
        self.state, self.key = state, self._own_key.text
        self._cast, self._encode, self._casts_apart = state.cast, state.encode, not state.is_fixed
        self._drop_pairs()

    def for_product(self, role: int) -> Layer:
        """What casts the factors of the backward product whose other factor has this role."""
        if (recipe := self.recipe.backward.get(role)) is None:
            return self

        if role not in self._products:
            self._products[role] = Layer(recipe.text, self.path)
            if self.state is not None and recipe.has_state:
                self._products[role].use_state(self.state.for_product(recipe))
        self._products[role].collect_into(self._statistics)
        return self._products[role]

    def observe_with(self, observer: Callable[[Any], Any] | None) -> None:
        """An observer is handed each call, and runs it."""
        self.observer = observer

        # Whether a call is no more than PyTorch's own product of `round_factors`.
        may_be_ours = self.recipe.accumulator != "fp32" or self.recipe.rotates[Role.FACTOR_A]
        self.is_simple = observer is None and not may_be_ours and not self.recipe.is_off

    def collect_into(self, statistics: dict[int, Statistics] | None) -> None:
        """Counts the casts of each role that is a key, or that the mapping makes one for."""
        if statistics is not self._statistics:
            self._statistics = statistics
            self._drop_pairs()

    def forget_weights(self) -> None:
        self._repeat = None
        if self.kept is not None:
            self.kept.clear()

    def _drop_pairs(self) -> None:
        self._pairs.clear()
        self._repeat = None

    def _counter(self, role: int) -> Statistics | None:
        is_counted = self._statistics is not None and self.recipe.casts[role]
        return self._statistics[role] if is_counted else None  # type: ignore[index]

    def cast(
        self,
        x: Tensor,
        role: int,
        operation: int,
        axis: int,
        dtype: Any = None,
        piece: Piece | None = None,
    ) -> Tensor:
        kind = Kind(self.recipe.text, role, operation, axis, dtype)
        counter = self._counter(role) if operation < Operation.DECODE else None
        if role == Role.FACTOR_B and self.kept is not None and self.kept.may_hold(x):
            self._repeat = None  # which counts on the weight that was kept last
            return self.kept.rounded(x, kind, counter, lambda c: self._cast(x, kind, c, None))
        return self._cast(x, kind, counter, piece)

    def cast_parts(
        self,
        x: Tensor,
        role: int,
        operation: int,
        axis: int,
        assemble: Callable[[Callable[[Tensor], Tensor]], Tensor],
        may_keep: bool,
    ) -> Tensor:
        """For a tensor whose parts have scales of their own. `assemble` is given a part's cast."""
        kind = Kind(self.recipe.text, role, operation, axis)

        def compute(counter: Statistics | None) -> Tensor:
            later = Piece(follows_another=True) if self.state else None
            pieces = itertools.chain([None], itertools.repeat(later))
            return assemble(lambda part: self._cast(part, kind, counter, next(pieces)))

        if may_keep and self.kept is not None and self.kept.may_hold(x):
            return self.kept.rounded(x, kind, self._counter(role), compute)
        return compute(self._counter(role))

    def encode(
        self, x: Tensor, role: int, dtype: Any, piece: Piece | None
    ) -> tuple[Tensor, Tensor]:
        kind = Kind(self.recipe.text, role, Operation.ENCODE, -1, dtype)
        return self._encode(x, kind, self._counter(role), piece)

    def static_amax(
        self, role: int, heads: int | None = None, width: int | None = None
    ) -> Tensor | None:
        """With its margin. `width` picks one input of a layer that runs weights of several."""
        found = self.state.static_amax(role, width, heads or 1, "cpu") if self.state else None
        if found is None:
            return None
        return (found if heads else found[0]) * 2.0 ** int(self.recipe.get("margin", role))

    def smoothing(self, width: int) -> Tensor | None:
        """What the channels of an input of this width are divided by."""
        return None if self.state is None else self.state.values.smoothing.get(width)

    @torch.no_grad()
    def stored_weight(self, weight: Tensor) -> StoredWeight:
        """A matrix [outputs, inputs] as a checkpoint would hold it: smoothed, and fitted."""
        kind = Kind(self.recipe.text, Role.FACTOR_B, Operation.ENCODE)
        amax = self.static_amax(Role.FACTOR_B)
        if amax is None and self.recipe.needs_tensor_amax(Role.FACTOR_B):
            amax = measure_amax(self.state.smoothed(weight, kind) if self.state else weight)[0]
        return StoredWeight(*self._encode(weight, kind, None, None), amax)

    def round_factors(self, a: Tensor, b: Tensor, b_axis: int) -> tuple[Tensor, Tensor]:
        """Both factors of a product, with one call into the library."""
        if self._casts_apart:
            casts = self.recipe.casts
            if casts[Role.FACTOR_A]:
                a = self.cast(a, Role.FACTOR_A, Operation.OPERAND, -1)
            if casts[Role.FACTOR_B]:
                b = self.cast(b, Role.FACTOR_B, Operation.OPERAND, b_axis)
            return a, b

        if self.kept is not None and self.recipe.casts[Role.FACTOR_B] and self.kept.may_hold(b):
            if self.recipe.casts[Role.FACTOR_A]:
                key: tuple[Any, ...] = a.shape, a.stride(), a.dtype, a.device
                self._last_pair = self._pairs.get(key) or self._prepare(key, a, None, b_axis)
                a = self._last_pair.run(a, b)[0]
            return a, self.cast(b, Role.FACTOR_B, Operation.OPERAND, b_axis)

        key = a.shape, a.stride(), a.dtype, a.device, b.shape, b.stride(), b.dtype, b.device, b_axis
        self._last_pair = self._pairs.get(key) or self._prepare(key, a, b, b_axis)
        return self._last_pair.run(a, b)

    def round_to_repeat(self, x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        """`round_factors` for a linear layer. The second like call in a row prepares `repeat`."""
        before, self._last_pair, self._repeat = self._last_pair, None, None
        rounded = self.round_factors(x, weight, -1)
        if before is not None and before is self._last_pair and can_repeat(before, x, weight):
            self._repeat = Repeat(before, x, weight)
        return rounded

    def repeat(self, x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor] | None:
        """None unless the call is like the last. The results must be used at once."""
        repeat = self._repeat
        if repeat is None or not repeat.fits(x, weight):
            return None

        if self.kept is not None and self.recipe.casts[Role.FACTOR_B]:
            if not repeat.casts_b:
                kept = self.kept.again(weight, self._counter(Role.FACTOR_B))
                return None if kept is None else repeat.run(x, kept)
            if self.kept.may_hold(weight):  # as it did not when this was prepared
                return None
        return repeat.run(x, weight)

    def _prepare(self, key: tuple[Any, ...], a: Tensor, b: Tensor | None, b_axis: int) -> Pair:
        if len(self._pairs) >= _MOST_PAIRS:
            self._pairs.clear()

        if self.state is not None and b is not None:
            self.state.check_weight(b, b_axis)

        sides = self._side(a, Role.FACTOR_A, -1), self._side(b, Role.FACTOR_B, b_axis)
        pair = self._pairs[key] = Pair(*sides)
        return pair

    def _side(self, x: Tensor | None, role: int, axis: int) -> Side:
        if x is None or not self.recipe.casts[role]:
            return None

        kind = Kind(self.recipe.text, role, Operation.OPERAND, axis)
        piece = self.state.with_amax(x, kind, None) if self.state else None
        return x, kind, self._counter(role), piece


# A compiled graph cannot hold an object, so there a layer's key stands for it.
Handle = Layer | str

_shared = functools.lru_cache(maxsize=1024)(Layer)


def layer_of(handle: Handle) -> Layer:
    if not isinstance(handle, str):
        return handle
    own = _own_keys.get(handle) if handle[:1] == "#" else None
    return _shared(handle) if own is None else own.find()


def key_of(handle: Handle) -> str:
    return handle if isinstance(handle, str) else handle.key


def recipe_of(handle: Handle) -> Recipe:
    return (layer_of(handle) if isinstance(handle, str) else handle).recipe
