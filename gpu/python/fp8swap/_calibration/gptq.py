"""GPTQ: rounds a weight one column at a time, and lets later columns make up for the error.

With inputs X and the error E = W - rounded, the loss is the trace of E H E', where H = X'X. Writing
H = U D U' with U unit upper triangular makes it a sum over the columns of E U. So column i is best
rounded from w[i] plus the sum over j < i of e[j] U[j, i]. That equals the published algorithm, and
needs one Cholesky factorisation and no inverse.
"""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from .._emu import launch
from .._emu.launch import Kind
from .._emu.native import Operation, Role
from .._emu.recipe import Recipe
from .._ops.calls import Call
from .._ops.factors import wide_product
from .._runtime.values import FittedWeight
from .._runtime.weights import parameter_behind
from .fitter import Fitter, encode, rotated, steps_of, unscaled
from .weights import products

_DAMPINGS = (0.01, 0.1, 1.0)  # shares of the mean diagonal; the first that works is taken
_COLUMNS_AT_ONCE = 128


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


class Gptq(Fitter):
    name = "gptq"

    def __init__(self) -> None:
        super().__init__()
        self._run = functools.lru_cache(maxsize=8)(_Run)  # working memory, kept between weights

    def bytes_for(self, call: Call) -> int:
        """A stack of experts has a Hessian for each."""
        parameter, pairs = parameter_behind(call.operands[-1]), products(call)
        if parameter is None or not pairs:
            return 0
        return 4 * parameter.numel() // pairs[0][1].numel() * pairs[0][1].size(1) ** 2

    def moments(self, inputs: Tensor, recipe: Recipe) -> Tensor:
        return wide_product(inputs.T[None], inputs[None])[0]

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
        codes, scales = encode(weight, nearest, amax)
        if hessian is None or (solved := _feedback(hessian)) is None:
            return FittedWeight(codes, scales)

        target, (order, feedback), grid = rotated(weight.float(), recipe), solved, unscaled(recipe)
        steps = steps_of(target, scales, recipe)
        columns, steps = (x.T[order].contiguous() for x in (target, steps))
        rounded = self._round_columns(columns, steps, feedback, grid)
        return FittedWeight(encode(rounded[order.argsort()].T, grid)[0], scales)
