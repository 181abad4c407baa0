"""The estimate itself.

A layer's error e moves the model's output by about J e. The harm of that is a quadratic form: the
KL divergence of logits, or the squared error of any other tensor. Going backward from a random
vector whose covariance is that form gives a gradient g at every layer at once, and (g . e)^2 is
then on average the layer's harm. Parts of e that act on different rows of the output are squared
apart, which averages over many draws for the price of one.
"""

import contextlib
import functools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...._ops.calls import Call
from ...._runtime.layer import Layer
from ...evaluation.observer import Observer
from ..explaining.explanation import Explanation, Hear
from .gradients import without_gradients

_ROWS_TOGETHER = 4  # of one sample's output, since neighbouring tokens share part of their error
_ENOUGH_ROWS, _MOST_DRAWS = 128, 8
_VALUES_AT_ONCE = 1 << 24

_Errors = Sequence[Tensor | None]  # of one call, under each recipe


class Draw(NamedTuple):
    """One backward pass from a batch's output."""

    left: int  # that follow it
    groups: int  # of rows, whose terms are squared apart


class _Tap(torch.autograd.Function):
    """Hands the gradient of `y` to `hear`. The anchor is what the backward pass is asked for."""

    @staticmethod
    def forward(
        ctx: Any, y: Tensor, anchor: Tensor, errors: _Errors, hear: Any, in_place: bool
    ) -> Tensor:
        ctx.hear = hear
        ctx.save_for_backward(*errors)  # so that checkpointing drops them, too
        if in_place:
            ctx.mark_dirty(y)
        return y if in_place else y.detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        ctx.hear(gradient, ctx.saved_tensors)
        return gradient, None, None, None, None


def _signs(like: Tensor, generator: torch.Generator) -> Tensor:
    """A sign for each row times one for each column, shifted by the row. They are uncorrelated."""
    rows, width = like.shape
    drawn = torch.randint(2, (rows + 2 * width,), generator=generator).mul_(2).sub_(1).to(like)
    starts = torch.randint(width, (rows,), generator=generator).to(like.device)
    return drawn[rows:].unfold(0, width, 1)[starts].mul_(drawn[:rows, None])


def _probe_logits(logits: Tensor, generator: torch.Generator) -> Tensor:
    """Rows whose covariance is diag(p) - p p', the curvature of the KL divergence.

    The likeliest class against all others is a direction of its own, so two classes leave no noise.
    """
    others = logits.float().softmax(-1)
    likeliest, top = others.max(-1, keepdim=True)
    mass = others.scatter_(-1, top, 0).sum(-1, keepdim=True)

    signs = _signs(others, generator)
    at_top = signs.gather(-1, top) * (likeliest * mass).sqrt()
    probe = signs.mul_(others.sqrt())
    excess = (probe.sum(-1, keepdim=True) + at_top) / mass.clamp(min=1e-30)
    return probe.addcmul_(others, excess, value=-1).scatter_(-1, top, at_top)


def _replay(call: Call, layer: Layer) -> Tensor:
    """The call's result under a layer. Its arguments stay as they are."""
    in_place = call.form.changes_first(call.function)
    args = (call.args[0].clone(), *call.args[1:]) if in_place else call.args
    kwargs = {name: value for name, value in call.kwargs.items() if name != "out"}
    operands = call.form.operands(args, kwargs)
    return call._replace(operands=operands, args=args, kwargs=kwargs).run(layer)


def _error_under(call: Call, layer: Layer) -> Tensor:
    with without_gradients():
        return _replay(call, layer).sub_(_replay(call, Layer("none")))


class Harms(Observer):
    """It leaves every result as it was, and adds up each layer's harm."""

    def __init__(
        self,
        trials: Callable[[Layer], list[Layer]],
        is_divergence: bool,
        explains: bool = False,
        least_draws: int = 1,
    ) -> None:
        """`trials` gives the layers whose harm is wanted in place of one. It may give none."""
        self._trials, self._is_divergence = trials, is_divergence
        self._explains, self._least_draws = explains, least_draws
        self.explanations: dict[Layer, Explanation] = {}
        self.anchor = torch.zeros((), requires_grad=True)
        self._generator = torch.Generator().manual_seed(0)
        self._moments: dict[Layer, list[Tensor]] = defaultdict(list)
        self.draw = Draw(0, 1)
        self._wanted: set[Layer] | None = None
        self._whole = 0.0  # what the sums are a share of

    def _tap(self, x: Tensor, saved: list[Tensor], hear: Hear, in_place: bool) -> Tensor:
        def hear_draw(gradient: Tensor, tensors: Sequence[Tensor]) -> None:
            with torch.autocast(gradient.device.type, enabled=False):
                hear(gradient, tensors, not self.draw.left)

        return _Tap.apply(x, self.anchor, saved, hear_draw, in_place)

    def _run_plainly(self, call: Call) -> Any:
        is_empty = not all(x.numel() for x in call.operands)
        if not self._explains or call.layer.recipe.is_off or is_empty or "out" in call.kwargs:
            return call.function(*call.args, **call.kwargs)

        if call.layer not in self.explanations:
            self.explanations[call.layer] = Explanation(call.layer, self._tap)
        return self.explanations[call.layer].run(call, functools.partial(_error_under, call))

    @contextlib.contextmanager
    def looking(self) -> Iterator[set[Layer]]:
        """Calls run plainly, and it only gathers the layers that are wanted."""
        self._wanted = set()
        try:
            yield self._wanted
        finally:
            self._wanted = None

    def __call__(self, call: Call) -> Any:
        if (layers := self._trials(call.layer)) and self._wanted is not None:
            self._wanted.add(call.layer)
        if not layers or self._wanted is not None:
            return call.function(*call.args, **call.kwargs)

        with without_gradients():
            trials = [None if x.recipe.is_off else _replay(call, x) for x in layers]
        result = self._run_plainly(call)
        with without_gradients():
            errors = [None if y is None else y.sub_(result) for y in trials]

        hear = functools.partial(self._add, call.layer)
        return _Tap.apply(result, self.anchor, errors, hear, call.form.changes_first(call.function))

    def _add(self, layer: Layer, gradient: Tensor, errors: _Errors) -> None:
        moments = gradient.new_zeros(len(errors), 2, dtype=torch.float64)
        for row, error in zip(moments, errors, strict=True):
            if error is not None and error.numel():
                # A mask's -inf gives NaN here, where the gradient is 0.
                terms = torch.atleast_1d(error * gradient).nansum(-1, dtype=torch.float32)
                terms = terms.flatten()
                size = -(-len(terms) // self.draw.groups)
                terms = torch.nn.functional.pad(terms, (0, -len(terms) % size))
                squares = terms.view(-1, size).sum(1).double().square()
                row[0], row[1] = squares.sum(), squares.square().sum()
        self._moments[layer].append(moments)

    def go_backward(self, output: Tensor, is_only_batch: bool = False) -> None:
        """From one batch's output. If that is all and has few rows, it does so several times."""
        rows = output.detach().reshape(-1, output.size(-1) if output.dim() > 1 else 1)
        if not rows.numel():
            return

        groups = max(min(len(rows), 64), len(rows) // _ROWS_TOGETHER)
        draws = min(-(-_ENOUGH_ROWS // len(rows)), _MOST_DRAWS) if is_only_batch else 1
        for more in reversed(range(max(draws, self._least_draws))):
            self.draw = Draw(more, groups)
            probe = self._draw_probe(rows).view_as(output)
            torch.autograd.grad(output, self.anchor, probe, more > 0, allow_unused=True)

    def _draw_probe(self, rows: Tensor) -> Tensor:
        probe = torch.empty_like(rows)
        step = max(1, _VALUES_AT_ONCE // rows.size(1))
        for part, place in zip(rows.split(step), probe.split(step), strict=True):
            if self._is_divergence:
                place.copy_(_probe_logits(part, self._generator))
                self._whole += 2 * len(part)
            else:
                is_finite = part.isfinite()
                place.copy_(_signs(part, self._generator)).mul_(is_finite)
                self._whole += float(part.where(is_finite, 0).double().square().sum())
        return probe

    def results(self) -> dict[Layer, tuple[list[float], list[float]]]:
        """Each layer's harms, and their standard errors. A layer with no gradient is left out."""
        found = {}
        for layer, parts in self._moments.items():
            total, fourth = (torch.stack(parts).sum(0).cpu() / max(self._whole, 1e-300)).unbind(1)

            # The square of a normal value has a variance of 2/3 of its fourth moment.
            error = (2 / 3 * fourth / max(self._whole, 1e-300)).sqrt()
            if math.isfinite(float(error.sum())):
                found[layer] = total.tolist(), error.tolist()
        return found
