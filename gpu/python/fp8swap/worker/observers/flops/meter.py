"""Counts the matrix FLOPs of everything that runs, and gives them to the layers that did them."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ...._runtime.scopes import running_modules
from ...._runtime.weights import parameter_behind
from ... import internals
from ...digests import Digest
from ...evaluation.observer import is_routine
from ...internals import HigherOrderOperator, TorchDispatchMode
from ..origins import Stack, current_stack
from . import formulas
from .flow import DataFlow
from .precision import Origins

_COMPARISONS = torch.ops.aten.eq.Tensor, torch.ops.aten.ne.Tensor


@dataclass
class Span:
    """One call at a site. Calls inside it have spans of their own."""

    flops: int = 0
    backward_flops: int = 0
    shares: dict[Any, float] = field(default_factory=dict)  # of the layers that did the work


@functools.cache
def _is_composite(op: Any) -> bool:
    """Under inference_mode such an op arrives whole, before it has become those with formulas."""
    has_kernel = functools.partial(internals.has_kernel_for, op.name())
    return (
        internals.has_kernel(op.name())
        and has_kernel("CompositeImplicitAutograd")
        and not (has_kernel("CPU") or has_kernel("CUDA"))
    )


@functools.cache
def _has_no_flops(op: Any) -> bool:
    if isinstance(op, HigherOrderOperator) or op.overloadpacket in formulas.FORMULAS:
        return False
    return not _is_composite(op)


def _tensors(args: Any, kwargs: dict[str, Any]) -> list[Tensor]:
    listed = [arg if isinstance(arg, (list, tuple)) else [arg] for arg in (*args, *kwargs.values())]
    return [x for values in listed for x in values if isinstance(x, Tensor)]


def _weights(tensors: list[Tensor]) -> list[Tensor]:
    return [w for x in tensors if (w := parameter_behind(x)) is not None and w.dim() > 1]


def _never_compiled(method: Any) -> Any:
    """Old PyTorch cannot switch its compiler off, and would compile the meter with the model."""
    return method if hasattr(torch.compiler, "set_stance") else internals.disable_compiler(method)


class FlopMeter(TorchDispatchMode):
    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Nothing is compiled under the meter, and skipping the compiler would import it."""
        return False

    def __init__(self, digests: bool = False) -> None:
        """It can also digest the operands of the forward products, and the labels of samples."""
        super().__init__()
        self._digests = digests
        self.origins, self.flow = Origins(), DataFlow()
        self.forget()

    def forget(self) -> None:
        self.total = 0
        self.digest = Digest() if self._digests else None
        self.unreached: dict[str, int] = {}
        self.unreached_stacks: dict[str, Stack] = {}  # where that is a line
        self.has_unreached_layers = False  # where it is one of PyTorch's modules
        self.uncounted: dict[str, None] = {}
        self.spans: list[Span] = []
        self.stray_weights: dict[Tensor, str] = {}  # those used at no site, and where
        self._open: list[Span] = []
        self._by_node: dict[int, Span] = {}  # by the number that autograd gave a product's node

    @contextlib.contextmanager
    def at_site(self) -> Iterator[Span]:
        self.spans.append(Span())
        self._open.append(self.spans[-1])
        try:
            yield self._open[-1]
        finally:
            self._open.pop()

    def _whereabouts(self) -> str:
        """One of PyTorch's own modules, if that is what is computing, or else the user's line."""
        if internals.current_graph_task_id() != -1:
            return "the backward pass"

        module = next(running_modules(), None)
        if module is not None and type(module).forward.__module__.startswith("torch.nn."):
            self.has_unreached_layers = True
            return f"nn.{type(module).forward.__qualname__.partition('.')[0]}"

        if not (stack := current_stack()):
            return "PyTorch"
        place = f"{'/'.join(stack[0].file.split('/')[-2:])}:{stack[0].line}"
        self.unreached_stacks.setdefault(place, stack)
        return place

    def _count(self, flops: int, tensors: list[Tensor]) -> None:
        self.total += flops
        if self.digest and internals.current_graph_task_id() == -1:
            self.digest.add(tensors)
        if self._open:
            self._open[-1].flops += flops
            if torch.is_grad_enabled() and any(x.requires_grad for x in tensors):
                self._by_node[internals.next_sequence_number() - 1] = self._open[-1]
            return

        node = internals.current_autograd_node()
        span = node and self._by_node.get(internals.sequence_number_of(node)())
        is_recomputed = torch.is_grad_enabled() and next(running_modules(), None) is not None
        if span and not is_recomputed:
            span.backward_flops += flops
        elif flops:
            place = self._whereabouts()
            self.unreached[place] = self.unreached.get(place, 0) + flops
            if node is None:
                self.stray_weights |= dict.fromkeys(_weights(tensors), place)

    def _measure(self, op: Any, args: Any, kwargs: dict[str, Any], result: Any) -> None:
        packet, tensors = op.overloadpacket, _tensors(args, kwargs)
        if any(x.is_meta for x in tensors):
            return

        if not self._open and internals.current_graph_task_id() == -1:
            self.flow.see_operation(op, tensors, result)
        if self.digest and op in _COMPARISONS and not tensors[0].is_floating_point():
            self.digest.add(tensors)

        is_nested = any(x.is_nested for x in tensors)
        if packet in formulas.FORMULAS and (not is_nested or packet in formulas.TAKE_NESTED):
            self._count(int(formulas.FORMULAS[packet](*args, **kwargs, out_val=result)), tensors)
            self.origins.see_product()
        elif formulas.is_named_as_product(op) or (formulas.is_foreign(op) and _weights(tensors)):
            self.uncounted[str(packet)] = None
        elif not is_nested:
            self.origins.follow(op, args, kwargs, tensors, result)

    @_never_compiled
    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if is_routine.get() and _has_no_flops(func):
            return func(*args, **kwargs)
        if isinstance(func, HigherOrderOperator):
            if func.name() == "flex_attention":
                self._count(formulas.attention(*args), list(args[:3]))
            elif _weights(_tensors(args, kwargs)):
                self.uncounted[func.name()] = None
            return func(*args, **kwargs)

        # DTensor and the compilers try ops out on fake tensors.
        if internals.dispatch_mode(internals.FAKE_MODE) is not None:
            return func(*args, **kwargs)

        # A subclass that dispatches goes first, and its own ops then come here.
        if any(kind.__torch_dispatch__ is not Tensor.__torch_dispatch__ for kind in types):
            return NotImplemented

        is_nested = any(isinstance(arg, Tensor) and arg.is_nested for arg in args)
        if func.overloadpacket not in formulas.FORMULAS and not is_nested and _is_composite(func):
            with self:
                return func.decompose(*args, **kwargs)

        result = func(*args, **kwargs)
        if not internals.tracing_state():  # an export is no part of the evaluation
            self._measure(func, args, kwargs, result)
        return result
