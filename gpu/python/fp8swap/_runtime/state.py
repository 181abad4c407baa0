"""The casts of a layer that depend on more than the tensor at hand.

Those are static and delayed scales, smoothing, and fitted weights. Other layers have no state.
"""

import functools
import warnings
from collections.abc import Callable

import torch
from torch import Tensor

from .._emu import launch
from .._emu.amax import count_heads, for_heads, measure_amax, without_masks
from .._emu.launch import Kind, Piece
from .._emu.native import Operation, Role
from .._emu.recipe import Recipe
from .._emu.statistics import Statistics
from .delayed import History
from .fitted import FittedWeights, matrices_of
from .values import FittedWeight, LayerValues, amax_name, find_sample
from .weights import parameter_behind

_NO_PIECE = Piece()


def _times(x: Tensor, factors: Tensor) -> Tensor:
    return torch.mul(x.detach(), factors, out=torch.empty_like(x))


def _rotated(x: Tensor, kind: Kind) -> Tensor:
    return launch.cast_values(x, Kind(kind.recipe, kind.role, Operation.ROTATE, kind.axis))


class State:
    def __init__(
        self, recipe: Recipe, name: str, values: LayerValues | None, resumes: bool = False
    ) -> None:
        is_for_training = recipe.rounds_gradient or recipe.backward
        if is_for_training and (recipe.smooth is not None or recipe.fits_to_inputs):
            raise ValueError(
                f"'{recipe.text}' rounds gradients, but fit=gptq, fit=weighted and smooth= are for "
                "weights that no longer change. Leave out one or the other."
            )

        self.recipe, self._name, self.resumes = recipe, name, resumes
        self._lacks_values = values is None and recipe.needs_values
        self.values = values = values or LayerValues()
        self.warn: Callable[[str], object] = warnings.warn
        self.is_weight_kept = False  # by the layer, so that its codes need not stay on the device

        self._fitted = FittedWeights(values) if values.fitted else None
        self._is_weight_checked = values.samples is None or bool(values.fitted)
        self._placed: dict[tuple[object, ...], Tensor | None] = {}
        self.histories = {
            role: History(recipe, role)
            for role, source in enumerate(recipe.amax_sources)
            if source == "delayed"
        }

        # Whether a cast needs only its `static_amax`, so that both factors can be cast at once.
        is_by_head = any(recipe.is_by_head(role) for role in (Role.FACTOR_A, Role.FACTOR_B))
        self.is_fixed = not (self.histories or values.smoothing or values.fitted or is_by_head)

    def for_product(self, recipe: Recipe) -> "State":
        """For a backward product with a recipe of its own, which takes the same amaxes."""
        state = State(recipe, self._name, None if self._lacks_values else self.values, self.resumes)
        state.histories = {
            role: self.histories.get(role, own) for role, own in state.histories.items()
        }
        return state

    @property
    def has_sought_values(self) -> bool:
        return bool(self._placed)

    def static_amax(
        self, role: int, width: int | None, heads: int, device: torch.device | str
    ) -> Tensor | None:
        if self._lacks_values:
            raise ValueError(
                f"'{self.recipe.text}' needs calibrated values. Let fp8swap write the patch or the "
                "plan, or name its file: fp8swap.Rules(RECIPE, calibration=FILE)."
            )

        amaxes, name = self.values.amaxes, Role.NAMES[role]
        name = own if width and (own := amax_name(name, width)) in amaxes else name
        key = name, heads, device
        if key not in self._placed:
            found = amaxes.get(name)
            self._placed[key] = None if found is None else for_heads(found, heads).to(device)
        return self._placed[key]

    def check_weight(self, x: Tensor, axis: int) -> None:
        """Once, since static scales may well serve a model that goes on training."""
        if self._is_weight_checked or parameter_behind(x) is None:
            return

        self._is_weight_checked, samples = True, self.values.samples
        assert samples is not None
        if any(find_sample(samples, matrix) is None for matrix in matrices_of(x, axis)[:1]):
            self.warn("The calibrated scales are for other weights than this model's.")

    def _smoothing(self, x: Tensor, kind: Kind) -> Tensor | None:
        """What `x` is multiplied by."""
        if not self.values.smoothing or kind.role > Role.FACTOR_B or not x.dim():
            return None

        key = kind.role, x.size(kind.axis), x.dim() - 1 - kind.axis % x.dim(), x.device
        if key not in self._placed:
            factors = self.values.smoothing.get(key[1])
            if factors is not None:
                factors = factors if kind.role == Role.FACTOR_B else 1 / factors
                factors = factors.view(-1, *[1] * key[2]).to(x.device)
            self._placed[key] = factors
        return self._placed[key]

    def smoothed(self, x: Tensor, kind: Kind) -> Tensor:
        factors = self._smoothing(x, kind)
        return x if factors is None else _times(x, factors)

    def heads_of(self, x: Tensor, kind: Kind, piece: Piece | None) -> int:
        if not self.recipe.is_by_head(kind.role):
            return 1
        if piece and piece.heads:
            return piece.heads
        return count_heads(x) if x.dim() and kind.axis % x.dim() >= x.dim() - 2 else 1

    def measure(self, x: Tensor, kind: Kind, piece: Piece | None) -> Tensor:
        """The amax of a smoothed tensor, as the cast will see it."""
        if self.recipe.rotates[kind.role]:
            x = _rotated(x.float(), kind)
        elif kind.role in (Role.ADDEND_A, Role.ADDEND_B):
            x = without_masks(x, self.recipe)
        return measure_amax(x, self.heads_of(x, kind, piece))

    def with_amax(self, x: Tensor, kind: Kind, piece: Piece | None) -> Piece | None:
        role, given = kind.role, piece or _NO_PIECE
        if role == Role.PROBABILITY and given.amax is not None and not self.recipe.rotates[role]:
            return piece  # whose amax is 1, whatever the data
        if history := self.histories.get(role):
            measure = functools.partial(self.measure, x, kind, piece)
            return given._replace(
                amax=history.amax_for(measure, given.follows_another, self.resumes)
            )

        width = x.size(kind.axis) if x.dim() else None
        found = self.static_amax(role, width, self.heads_of(x, kind, piece), x.device)
        return piece if found is None else given._replace(amax=found)

    def _find_fitted(self, x: Tensor, kind: Kind) -> list[FittedWeight] | None:
        if kind.role != Role.FACTOR_B:
            return None
        if self._fitted is None:
            self.check_weight(x, kind.axis)
            return None

        found = self._fitted.find(x, kind.axis, not self.is_weight_kept)
        if found is None and len(self._fitted) == 1:
            raise ValueError(
                f"The weight of {self._name} is not the one that was fitted. Load the model that "
                "was calibrated, or write the plan or the patch again for this one."
            )
        if found is None:
            self.warn(f"A weight of {self._name} was not fitted, and is rounded to nearest.")
        return found

    def _decode(self, x: Tensor, kind: Kind, found: list[FittedWeight]) -> Tensor:
        decoding = Kind(kind.recipe, kind.role, Operation.DECODE, -1, kind.dtype or x.dtype)
        out = torch.empty_like(x, dtype=decoding.dtype)
        for place, (codes, scales) in zip(matrices_of(out, kind.axis), found, strict=True):
            place.copy_(codes if scales is None else launch.decode(codes, scales, decoding))
        return out

    def _count_fitted(self, x: Tensor, rounded: Tensor, kind: Kind, counter: Statistics) -> None:
        """As rounding to nearest would be counted, but with the error that fitting left."""
        nearest = Statistics()
        launch.cast_values(x, kind, nearest, self.with_amax(x, kind, None))
        summary = nearest.read()
        summary.squared_error = float((rounded - x.detach()).float().square_().nansum())
        counter.include(Statistics.holding(summary))

    def cast(
        self, x: Tensor, kind: Kind, counter: Statistics | None, piece: Piece | None
    ) -> Tensor:
        """Smoothing is undone afterwards, so that the other factor need not know of it."""
        if kind.operation >= Operation.DECODE:
            return launch.cast_values(x, kind, counter, piece)

        factors, fitted = self._smoothing(x, kind), self._find_fitted(x, kind)
        if factors is None and fitted is None:
            return launch.cast_values(x, kind, counter, self.with_amax(x, kind, piece))

        whole = kind._replace(operation=Operation.QUANTIZE)
        if fitted is None:
            x = self.smoothed(x, kind)
            rounded = launch.cast_values(x, whole, counter, self.with_amax(x, kind, piece))
        else:
            rounded = self._decode(x, kind, fitted)
            if counter is not None:
                self._count_fitted(self.smoothed(x, kind), rounded, whole, counter)

        if factors is not None:
            rounded = torch.div(rounded, factors, out=rounded)
        if kind.operation == Operation.OPERAND and self.recipe.rotates[kind.role]:
            return _rotated(rounded, kind)
        return rounded

    def encode(
        self, x: Tensor, kind: Kind, counter: Statistics | None, piece: Piece | None
    ) -> tuple[Tensor, Tensor]:
        """Codes stay smoothed, as do those of the other factor."""
        fitted = self._find_fitted(x, kind) or []
        scales = [each.scales for each in fitted if each.scales is not None]
        if not scales or (len(scales) > 1 and not scales[0].dim()):
            if scales:
                self.warn(
                    f"The weights of {self._name} need one scale, and are rounded to nearest."
                )
            x = self._decode(x, kind, fitted) if fitted and not scales else self.smoothed(x, kind)
            return launch.encode(x, kind, counter, self.with_amax(x, kind, piece))

        if counter is not None:
            whole = kind._replace(operation=Operation.QUANTIZE)
            self._count_fitted(
                self.smoothed(x, kind), self._decode(x, kind, fitted), whole, counter
            )
        if x.dim() == 2:
            return fitted[0].codes, scales[0]
        codes = torch.stack([each.codes for each in fitted])
        return codes, torch.stack(scales) if scales[0].dim() else scales[0]
