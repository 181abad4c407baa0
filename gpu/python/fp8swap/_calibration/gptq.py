"""GPTQ: rounds a weight one column at a time, and lets later columns make up for the error.

With inputs X and the error E = W - rounded, the loss is the trace of E H E', where H = X'X. Writing
H = U D U' with U unit upper triangular makes it a sum over the columns of E U. So column i is best
rounded from w[i] plus the sum over j < i of e[j] U[j, i]. That equals the published algorithm, and
needs one Cholesky factorisation and no inverse.
"""

import functools
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._emu import launch
from .._emu.launch import Kind, Piece
from .._emu.native import Operation, Role
from .._emu.recipe import Recipe
from .._ops.calls import Call
from .._ops.factors import wide_product
from .._runtime.state import State
from .._runtime.values import FittedWeight, sample_of
from .method import Fitting, Method
from .ranges import Ranges
from .weights import Matrices, products

_DAMPINGS = (0.01, 0.1, 1.0)  # shares of the mean diagonal; the first that works is taken
_COLUMNS_AT_ONCE = 128


def _encode(x: Tensor, recipe: str, amax: Tensor | None = None) -> tuple[Tensor, Tensor]:
    return launch.encode(x, Kind(recipe, Role.FACTOR_B, Operation.ENCODE), piece=Piece(amax=amax))


def _unscaled(recipe: Recipe) -> str:
    """The recipe that rounds to the codes of its weights."""
    name, flushes = (recipe.get(setting, Role.FACTOR_B) for setting in ("format", "daz"))
    return f"{name},block=none,daz={flushes}"


def _steps(weight: Tensor, scales: Tensor, recipe: Recipe) -> Tensor:
    """Each value's scale. Decoding ones gives that, whatever the shape of the blocks."""
    one = _encode(weight.new_ones(1), _unscaled(recipe))[0]
    kind = Kind(f"{recipe.text},icp=none", Role.FACTOR_B, Operation.DECODE, -1, torch.float32)
    return launch.decode(one.expand(weight.shape), scales, kind)


def _feedback(hessian: Tensor) -> tuple[Tensor, Tensor] | None:
    """The columns by falling activation, and the transpose of U in that order."""
    rising = hessian.diagonal().argsort(stable=True)
    damped, mean, added = hessian[rising[:, None], rising], hessian.diagonal().mean(), 0.0

    for damping in _DAMPINGS:
        damped.diagonal().add_((damping - added) * mean)
        lower, failure = torch.linalg.cholesky_ex(damped)
        if not failure and lower.diagonal().isfinite().all():
            return rising.flip(0), lower.div_(lower.diagonal().clone()).T.flip(0, 1)
        added = damping
    return None


class _Run:
    """Rounds some neighbouring columns, which are its rows here.

    Its tensors stay in place, so that a GPU can replay the many small steps as one graph.
    """

    def __init__(self, grid: str, outputs: int, device: torch.device) -> None:
        zeros = torch.zeros(_COLUMNS_AT_ONCE, outputs, dtype=torch.float32, device=device)
        self.weights, self.targets, self.rounded, self.errors = zeros.repeat(4, 1, 1)
        self.steps = zeros + 1
        self.feedback = zeros.new_zeros(_COLUMNS_AT_ONCE, _COLUMNS_AT_ONCE)
        self._kind = Kind(grid, Role.FACTOR_B, Operation.QUANTIZE)
        self.round: Callable[[], None] = self._capture() if device.type == "cuda" else self._round

    def _round(self) -> None:
        held = self.weights, self.targets, self.steps, self.feedback, self.rounded, self.errors
        rows = zip(*held, strict=True)
        for i, (weight, target, step, feedback, rounded, error) in enumerate(rows):
            target.addmv_(self.errors[:i].T, feedback[:i])
            rounded.copy_(launch.cast_values(target.div_(step), self._kind))
            torch.addcmul(weight, rounded, step, value=-1, out=error)

    def _capture(self) -> Callable[[], None]:
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(self.steps.device)
        torch.cuda.synchronize(stream.device)
        with torch.cuda.stream(stream):
            self._round()  # which compiles the cast
            graph.capture_begin(capture_error_mode="thread_local")
            self._round()
            graph.capture_end()
        stream.synchronize()
        return graph.replay


class Gptq(Method):
    def __init__(self) -> None:
        self._run = functools.lru_cache(maxsize=8)(_Run)  # working memory, kept between weights
        self._matrices: dict[Fitting, Matrices] = defaultdict(Matrices)
        self._weights: dict[Fitting, list[Tensor]] = defaultdict(list)
        self._hessians: dict[tuple[Fitting, int | None], Any] = defaultdict(int)

    @staticmethod
    def is_needed(recipe: Recipe, ranges: Ranges) -> bool:
        return recipe.fit == "gptq" and ranges.weight_count > 0

    def bytes_for(self, layer: Fitting) -> int:
        samples = layer.values.samples
        return 0 if samples is None else 4 * sum(int(n) ** 2 for n in samples[:, 1].tolist())

    @torch.no_grad()
    def see(self, layer: Fitting, call: Call) -> None:
        for inputs, matrix in products(call):
            self._weights[layer] += self._matrices[layer].add(matrix)
            if len(inputs):
                inputs = inputs.nan_to_num(0.0, 0.0, 0.0)[None]
                with torch.autocast(inputs.device.type, enabled=False):
                    added = wide_product(inputs.mT, inputs)[0]
                key = layer, self._matrices[layer].number(matrix)
                self._hessians[key] = added.add_(self._hessians[key])

    def _fit_smoothed(self, layer: Fitting, number: int, weight: Tensor) -> FittedWeight:
        values, hessian = layer.values, self._hessians.pop((layer, number), None)
        factors = values.smoothing.get(weight.size(1))
        if factors is not None and hessian is not None:
            factors = factors.to(hessian.device)
            hessian = hessian / factors / factors[:, None]

        kind = Kind("", Role.FACTOR_B, Operation.ENCODE)
        weight = State(layer.recipe, "", values).smoothed(weight, kind)
        codes, scales = self.fit(weight, hessian, layer.recipe, values.amaxes.get("b"))
        return FittedWeight(codes.cpu(), scales if scales is None else scales.cpu())

    @torch.no_grad()
    def finish(self, layer: Fitting) -> None:
        if weights := self._weights.pop(layer, None):
            layer.values.fitted = [self._fit_smoothed(layer, *each) for each in enumerate(weights)]
            layer.values.samples = torch.stack([sample_of(weight) for weight in weights])

    def _round_columns(self, columns: Tensor, steps: Tensor, feedback: Tensor, grid: str) -> Tensor:
        """Each row of `columns` becomes its error. Returns them rounded, in steps."""
        run, rounded = self._run(grid, columns.size(1), columns.device), torch.empty_like(columns)
        for first in range(0, len(columns), _COLUMNS_AT_ONCE):
            part = slice(first, first + _COLUMNS_AT_ONCE)
            count = len(columns[part])

            # Rows past `count` hold what an earlier run left, which no row before them reads.
            run.weights[:count], run.steps[:count] = columns[part], steps[part]
            run.feedback[:count, :count] = feedback[part, part]
            run.targets[:count] = columns[part].addmm(feedback[part, :first], columns[:first])
            run.round()
            rounded[part], columns[part] = run.rounded[:count], run.errors[:count]
        return rounded

    def fit(
        self, weight: Tensor, hessian: Tensor | None, recipe: Recipe, amax: Tensor | None
    ) -> FittedWeight:
        """Scales are fixed first. With no inputs to go by, it is rounded to nearest."""
        has_blocks = recipe.get("block", Role.FACTOR_B) not in ("tensor", "head", "none")
        nearest = f"{recipe.text},round=even" + ",b.fit=search" * has_blocks
        codes, scales = _encode(weight, nearest, amax)
        if hessian is None or not weight.isfinite().all():
            return FittedWeight(codes, scales)

        target = weight.float()
        if recipe.rotates[Role.FACTOR_B]:
            kind = Kind(nearest, Role.FACTOR_B, Operation.ROTATE)
            rotate = functools.partial(launch.cast_values, kind=kind)
            target, hessian = rotate(target), rotate(rotate(hessian).T)
        if (solved := _feedback(hessian)) is None:
            return FittedWeight(codes, scales)

        (order, feedback), grid = solved, _unscaled(recipe)
        columns, steps = (x.T[order].contiguous() for x in (target, _steps(target, scales, recipe)))
        rounded = self._round_columns(columns, steps, feedback, grid)
        return FittedWeight(_encode(rounded[order.argsort()].T, grid)[0], scales)
