"""One layer's harm, taken apart.

To first order, rounding an operand moves the probed output by the sum of its error times its
gradient. Each value is one term of that sum. Terms are added up by token or by channel, and then
squared as `Harms` does. A weight's terms are counted at the inputs that magnify them.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ...._emu.amax import without_masks
from ...._emu.formats import finfo
from ...._emu.native import Role
from ...._ops.calls import Call
from ...._ops.forms import Sum
from ...._runtime.layer import Layer
from ... import internals
from .operands import Operand, alone, is_linear, operands_of
from .profile import Decode, Profile

# Hears of a gradient, with the tensors that were saved, and whether it is its last draw.
Hear = Callable[[Tensor, Sequence[Tensor], bool], None]
Tap = Callable[[Tensor, list[Tensor], Hear, bool], Tensor]

_MOST_PROFILES = 6  # scores have another width for each length of text
_COARSE_INTEGER = 1 / 8  # a relative error that shows a step to be large beside the value


def _token_harms(terms: Tensor) -> Tensor:
    return torch.atleast_1d(terms).nansum(-1, dtype=torch.float32).double().square_()


class _Losses:
    """What became of one operand's values, and the part of its harm that each fate has."""

    def __init__(self, layer: Layer, role: int) -> None:
        self.layer, self._role, self.is_weight = layer, role, False
        self._format = finfo(layer.recipe.get("format", role))
        self.harm: Any = 0.0
        self.counts: Any = 0.0
        self._extremes: Any = None

    def add(self, exact: Tensor, rounded: Tensor, damage: Tensor) -> None:
        """`damage` is in proportion to each value's harm."""
        sizes, kept = (x.abs().nan_to_num_(0.0, 0.0) for x in (exact, rounded))
        grid, limit = self._format, kept.amax()
        step, coarse = (1 / grid.max, _COARSE_INTEGER) if grid.is_integer else (grid.eps, grid.eps)
        fates = (
            sizes > 0,
            (kept == 0) & (sizes > 0),
            sizes > limit * (1 + step),
            (kept - sizes).abs_() > sizes * coarse,
        )
        sums = [x.sum(dtype=torch.float32) for fate in fates for x in (fate, damage * fate)]
        self.counts = self.counts + torch.stack(sums).double()

        extremes = torch.stack([sizes.amax(), limit])
        self._extremes = extremes if self._extremes is None else extremes.maximum(self._extremes)

    def report(self, whole: float) -> dict[str, Any]:
        found = {
            "key": Role.NAMES[self._role],
            "is_weight": self.is_weight,
            "share": float(self.harm) / whole,
        }
        if self._extremes is None:
            return found

        (values, damage), *fates = self.counts.view(-1, 2).tolist()
        for name, (count, part) in zip(("flushed", "clipped", "coarse"), fates, strict=True):
            found[name] = {"values": count / (values or 1), "share": part / (damage or 1)}
        return found | dict(zip(("amax", "limit"), self._extremes.tolist(), strict=True))


@dataclass
class _Heard:
    """Of one activation in one call, over the draws so far."""

    by_token: Any = 0.0
    by_channel: Any = 0.0
    damage: Any = 0.0
    weight_terms: list[Tensor] = field(default_factory=list)  # that wait for its own


def _with_operands(call: Call, operands: list[Tensor]) -> Any:
    waiting = list(zip(call.operands, operands, strict=False))

    def swap(x: Tensor) -> Tensor:
        place = next((at for at, (old, _) in enumerate(waiting) if old is x), None)
        return x if place is None else waiting.pop(place)[1]

    args, kwargs = internals.tree_map_only(Tensor, swap, (call.args, call.kwargs))
    return call.function(*args, **kwargs)


class Explanation:
    def __init__(self, layer: Layer, tap: Tap) -> None:
        self._layer, self._tap = layer, tap
        self._losses: dict[int, _Losses] = {}
        self._profiles: dict[tuple[int, int], Profile] = {}  # by role and width

    def _hear_operand(
        self,
        operand: Operand,
        heard: _Heard,
        gradient: Tensor,
        saved: Sequence[Tensor],
        is_last: bool,
    ) -> None:
        (exact,), losses = saved, self._losses.get(operand.role)
        terms = heard.weight_terms.pop().mul_(exact) if heard.weight_terms else None
        if terms is not None:
            self._losses[Role.FACTOR_B].harm += _token_harms(terms).sum()

        if losses is not None:
            rounded = operand.rounded(exact, losses.layer)
            own = (rounded - exact).mul_(gradient).nan_to_num_(0.0)
            losses.harm += _token_harms(operand.by_token(own)).sum()
            heard.damage = own.float().square() + heard.damage
            terms = own if terms is None else terms.add_(own)
            if is_last:
                losses.add(exact, rounded, heard.damage)

        terms = operand.by_token(
            torch.zeros_like(exact) if terms is None else terms.nan_to_num_(0.0)
        )
        heard.by_token = _token_harms(terms) + heard.by_token
        heard.by_channel = terms.float().square().sum((0, 1)).double() + heard.by_channel
        if is_last:
            self._add_to_profile(operand, exact, heard)

    def _add_to_profile(self, operand: Operand, exact: Tensor, heard: _Heard) -> None:
        if operand.role in (Role.ADDEND_A, Role.ADDEND_B):
            exact = without_masks(exact, self._layer.recipe)

        values = operand.by_token(exact)
        key = operand.role, values.size(-1)
        if key not in self._profiles and len(self._profiles) < _MOST_PROFILES:
            self._profiles[key] = Profile(key[1], values.device)
        if key in self._profiles and operand.rows:
            self._profiles[key].add(values, heard.by_token, heard.by_channel, operand.rows)
        heard.by_token = heard.by_channel = heard.damage = 0.0

    def _hear_product(
        self, operand: Operand, heard: _Heard, gradient: Tensor, saved: Sequence[Tensor], _: bool
    ) -> None:
        (weight, power), losses = saved, self._losses[operand.role]
        rounded = operand.rounded(weight, losses.layer)
        error = rounded - weight
        heard.weight_terms.append(operand.back_through(gradient, error))

        if isinstance(losses.counts, float):
            damage = (error.float().movedim(operand.axis, -1).square() * power).movedim(
                -1, operand.axis
            )
            losses.add(weight, rounded, damage)

    def _hear_errors(
        self, roles: list[int], gradient: Tensor, saved: Sequence[Tensor], _: bool
    ) -> None:
        for role, error in zip(roles, saved, strict=True):
            self._losses[role].harm += _token_harms(error * gradient).sum()

    def run(self, call: Call, error_under: Callable[[Layer], Tensor]) -> Any:
        """The plain result, with taps on it and on the activations that it comes from."""
        operands, in_place = operands_of(call), call.form.changes_first(call.function)
        for role in call.form.roles:
            if self._layer.recipe.rounds[role] and role not in self._losses:
                self._losses[role] = _Losses(alone(self._layer, role), role)
                self._losses[role].is_weight = any(x.is_weight for x in operands if x.role == role)

        heard = {each.role: _Heard() for each in operands if not each.is_weight}
        others = [role for role in call.form.roles if role in self._losses and role not in heard]
        if others and is_linear(call):
            power = (
                call.operands[0].detach().float().square().reshape(-1, call.operands[0].size(-1))
            )
            saved = [call.operands[1].detach(), power.nansum(0)]
            hear = functools.partial(self._hear_product, operands[1], heard[Role.FACTOR_A])
        else:
            saved = [error_under(self._losses[role].layer) for role in others]
            hear = functools.partial(self._hear_errors, others)

        tapped = list(call.operands)
        for place, each in reversed(list(enumerate(operands))):
            if not each.is_weight:
                x, is_changed = tapped[place], in_place and isinstance(call.form, Sum) and not place
                own = functools.partial(self._hear_operand, each, heard[each.role])
                tapped[place] = self._tap(x, [x.detach().clone()], own, is_changed)
        return self._tap(_with_operands(call, tapped), saved, hear, in_place)

    def report(self, decode: Decode | None) -> dict[str, Any] | None:
        """It describes the activation that has the most harm."""
        whole = sum(float(each.harm) for each in self._losses.values())
        if not self._profiles or not 0 < whole < torch.inf:
            return None

        (role, _), profile = max(self._profiles.items(), key=lambda pair: pair[1].harm)
        operands = [each.report(whole) for each in self._losses.values()]
        return {"operands": operands, "operand": Role.NAMES[role], **profile.report(decode)}
