"""Measures each call of the baseline, and sums up each layer."""

import contextlib
import functools
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn
from torch.nn import functional
from torch.nn.modules.module import register_module_forward_hook

from ...._emu.native import Role
from ...._ops.calls import Call
from ...._ops.convolution import convolve, convolve_transposed
from ...._ops.forms import Delegated
from ...._ops.grouped import GroupedProduct
from ...._runtime.models import every_module
from ...._runtime.resolving import layer_in_module
from ...._runtime.scopes import running_modules
from ...._runtime.weights import parameter_behind
from ... import internals
from ...evaluation.current import Probe, evaluation, site_of
from ...evaluation.observer import Observer, Spell, without_compiler
from ...evaluation.request import Findings
from ...paged import page_of
from .. import origins
from ..parts import describe_models, modules_of_models
from .meter import FlopMeter
from .precision import Product

_MOST_OPERAND_KINDS = 3
_PLAIN = Tensor, nn.Parameter


def _weight_kind(call: Call) -> str:
    """Serving engines quantise only linear layers and experts."""
    if call.function is functional.linear or isinstance(call.form, GroupedProduct):
        return "linear"
    if isinstance(call.form, Delegated) and call.form.emulate in (convolve, convolve_transposed):
        return "convolution"
    return "linear" if isinstance(next(running_modules(), None), nn.Linear) else "other"


def _is_own_weight(probe: Probe, weight: Tensor) -> bool:
    owner = probe.scope.owner
    return owner is not None and issubclass(owner, nn.Linear) and weight.dim() == 2


class Measurement(Observer):
    def __init__(self, digests: bool) -> None:
        self.meter = FlopMeter(digests)
        self._is_over = False  # a training run is measured only in its first step
        self.forget()

    def forget(self) -> None:
        self.meter.forget()
        self._products: dict[Probe, Product] = defaultdict(Product)
        self._weights: dict[Probe, dict[int, tuple[int, int]]] = defaultdict(dict)
        self._looked_up: set[int] = set()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Importing the compiler takes seconds. This repeats a run that would have done so."""
        eager = without_compiler if internals.COMPILER in sys.modules else contextlib.nullcontext
        with eager(), self.meter, register_module_forward_hook(self.meter.flow.see_module):
            yield
        self._is_over = True

    @functools.cached_property
    def _embeddings(self) -> set[int]:
        return {id(part.weight) for part in modules_of_models() if isinstance(part, nn.Embedding)}

    def __call__(self, call: Call) -> Any:
        probe = call.layer
        assert isinstance(probe, Probe)
        if self._is_over:
            return call.run(probe)

        is_layer = call.function is functional.linear and _is_own_weight(probe, call.operands[-1])
        if is_layer and probe.path:
            self.meter.flow.see_linear(probe.path, call.operands[0])
        else:
            self.meter.flow.see_other_use(call.operands)

        with self.meter.at_site() as span:
            span.shares = {probe: 1.0}
            result = call.run(probe)

        if isinstance(result, Tensor) and not internals.tracing_state():
            self._describe(probe, call.operands, result)
            if self.meter.digest and not span.flops:  # else the meter has seen them
                self.meter.digest.add(call.operands)
            if span.flops and Role.FACTOR_B in call.form.roles:
                product = self._products[probe]
                self.meter.origins.see_site(product, call.operands, result, span.flops)
                self._see_weight(probe, call, span.flops, result)
        return result

    def _describe(self, probe: Probe, tensors: list[Tensor], result: Tensor) -> None:
        if len(probe.operands) < _MOST_OPERAND_KINDS:
            probe.describe(tensors)
        probe.traffic.update(
            operand_count=sum(int(x.numel()) for x in tensors),
            operand_bytes=sum(int(x.numel()) * x.itemsize for x in tensors),
            result_bytes=int(result.numel()) * result.itemsize,
        )

    def _see_weight(self, probe: Probe, call: Call, flops: int, result: Tensor) -> None:
        weight = call.operands[-1]
        if (parameter := parameter_behind(weight)) is None:
            return

        if isinstance(call.form, GroupedProduct) and weight.dim() == 3:
            shape = [len(weight), weight.size(2), weight.size(1)]
        elif call.function is functional.linear and weight.dim() == 2:
            shape = list(weight.shape)
        else:
            depth = max(flops // max(2 * result.numel(), 1), 1)
            shape = [weight.numel() // depth, depth]
        self.count_weight(probe, parameter, shape)
        probe.measured["weight_kind"] = _weight_kind(call)

    def count_weight(self, probe: Probe, weight: Tensor, shape: list[int]) -> None:
        sizes = self._weights[probe]
        key = weight.data_ptr() if type(weight) in _PLAIN and not page_of(weight) else id(weight)
        sizes[key] = weight.numel(), weight.numel() * weight.itemsize

        probe.measured.setdefault("weight", shape)
        probe.measured.setdefault("weight_kind", "linear")
        probe.measured["weight_count"] = sum(count for count, _ in sizes.values())
        probe.measured["weight_bytes"] = sum(size for _, size in sizes.values())
        probe.measured["weight_tied"] = id(weight) in self._embeddings

    def _name_bypassed(self) -> None:
        """The layers of sites whose weights were multiplied somewhere else."""
        strays = {id(weight): place for weight, place in self.meter.stray_weights.items()}
        if strays.keys() <= self._looked_up:
            return

        self._looked_up |= strays.keys()
        for module in every_module():
            weights = internals.own_parameters(module).values()
            own = [strays[id(w)] for w in weights if id(w) in strays]
            if own and (site := evaluation.site(site_of(module))):
                probe = layer_in_module(site, module)
                assert isinstance(probe, Probe)
                evaluation.enlist(probe, None, [])
                probe.measured["bypassed"] = own[0]

    def _describe_flow(self) -> None:
        """A router stays precise, and so does a gate with one output."""
        precise = {
            probe.path or ""
            for probe, product in self._products.items()
            if product.reason or probe.measured.get("weight", [0])[0] == 1
        }
        found = self.meter.flow.describe(precise)
        for probe in self._products:
            for key in ("group", "place", "norm"):
                probe.measured.pop(key, None)
            probe.measured |= found.get(probe.path or "", {})

    def _share_out(self) -> dict[str, int]:
        """Writes the totals so far into the layers, and gives the FLOPs that belong to none."""
        unreached = dict(self.meter.unreached)
        totals: dict[Probe, list[float]] = defaultdict(lambda: [0.0, 0.0])
        for span in list(self.meter.spans):
            if rest := round((span.flops + span.backward_flops) * (1 - sum(span.shares.values()))):
                place = "nn.TransformerEncoderLayer"
                unreached[place] = unreached.get(place, 0) + rest
            for probe, share in span.shares.items():
                totals[probe][0] += share * (span.flops + span.backward_flops)
                totals[probe][1] += share * span.backward_flops

        for probe, (flops, backward) in totals.items():
            probe.measured |= {"flops": round(flops), "backward_flops": round(backward)}
        for probe, product in self._products.items():
            probe.measured["precise"] = product.reason
        self._describe_flow()
        self._name_bypassed()
        return unreached

    def report(self, found: Findings, spell: Spell) -> None:
        meter = self.meter
        found.unreached = self._share_out()
        found.flops, found.uncounted = meter.total, list(meter.uncounted)
        found.model, found.building = describe_models(), origins.describe_building(spell)

        stacks = list(meter.unreached_stacks.values())
        found.files = origins.describe_files(stacks, meter.has_unreached_layers, spell)
        found.operands = meter.digest.value() if meter.digest else 0
