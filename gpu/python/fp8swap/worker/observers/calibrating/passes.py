"""The observers of a pass over the calibration data. They leave every result as it was."""

from typing import Any

import torch
from torch import Tensor, nn

from ...._calibration.method import Fitting, Method
from ...._calibration.ranges import RangeRecorder, Ranges
from ...._calibration.store import METHODS, Store
from ...._emu.recipe import parse
from ...._evaluation.progress import progress
from ...._ops.calls import Call
from ...._runtime.scopes import Scope, scope_of
from ...._runtime.values import LayerValues
from ...evaluation.current import Probe, site_of
from ...evaluation.observer import Observer, without_compiler
from ...evaluation.request import Calibration
from ...faults import Refusal
from .. import parts

_MOST_CPU_BYTES = 1 << 30


class Pass(Observer):
    watching = staticmethod(without_compiler)

    def __init__(self, store: Store, calibration: Calibration) -> None:
        self._store, self._calibration = store, calibration
        self.forget()

    def __call__(self, call: Call) -> Any:
        probe = call.layer
        assert isinstance(probe, Probe)
        name = self._calibration.name_of(probe.site.number, probe.path)
        if name is None or any(x.is_meta for x in call.operands):
            return call.function(*call.args, **call.kwargs)
        return self._see(name, probe, call)

    def _see(self, name: str, probe: Probe, call: Call) -> Any:
        raise NotImplementedError

    def _add_to_store(self) -> None:
        raise NotImplementedError

    def conclude(self) -> None:
        try:
            self._add_to_store()
        except OSError as error:
            raise Refusal(
                f"Cannot store the calibrated values: {error}. "
                "Free some space, or set XDG_CACHE_HOME to another disk."
            ) from None
        finally:
            self.forget()


class RangePass(Pass):
    """Records every site that the store lacks, so that other selections need no further pass."""

    def forget(self) -> None:
        self._recorders: dict[str, RangeRecorder] = {}

    def _recorder(self, name: str, number: int, scope: Scope) -> RangeRecorder | None:
        site = self._calibration.sites[str(number)]["id"]
        if name not in self._recorders and site not in self._store.sites:
            self._recorders[name] = RangeRecorder(Ranges(site, scope.path or "", scope.full_path))
        return self._recorders.get(name)

    def _see(self, name: str, probe: Probe, call: Call) -> Any:
        if recorder := self._recorder(name, probe.site.number, probe.scope):
            recorder.record(call)
        return call.function(*call.args, **call.kwargs)

    def _add_idle_layers(self, sites: set[str]) -> None:
        """Those that never ran beside others of their site that did, such as experts."""
        for module in parts.modules_of_models():
            number, scope = site_of(module), scope_of(module)
            name = self._calibration.name_of(number, scope.path)
            if number is None or name is None or name in self._recorders:
                continue

            has_site_run = self._calibration.sites[str(number)]["id"] in sites
            if has_site_run and isinstance(module, nn.Linear):
                recorder = self._recorder(name, number, scope)
                if recorder and not (nn.parameter.is_lazy(module.weight) or module.weight.is_meta):
                    recorder.add_weight(module.weight)

    def _add_to_store(self) -> None:
        sites = {recorder.finish().site for recorder in self._recorders.values()}
        if not sites:
            return

        self._add_idle_layers(sites)
        ranges = {name: recorder.finish() for name, recorder in self._recorders.items()}
        self._store.add_ranges(ranges)


def _room_for_hessians(x: Tensor) -> int:
    if not x.is_cuda:
        return _MOST_CPU_BYTES
    free = torch.cuda.mem_get_info(x.device)[0]
    return (
        free + torch.cuda.memory_reserved(x.device) - torch.cuda.memory_allocated(x.device)
    ) // 4


class FittingPass(Pass):
    """Takes the layers in running order, while their Hessians fit. Later passes take the rest."""

    def forget(self) -> None:
        self._methods = {kind: kind() for kind in METHODS}
        self._layers: dict[str, tuple[Fitting, list[Method]]] = {}  # no methods: it must wait
        self._room: dict[torch.device, int] = {}

    def _admit(self, name: str, x: Tensor) -> tuple[Fitting, list[Method]]:
        recipe = parse(self._calibration.to_fit[name])
        layer = Fitting(recipe, self._store.values(name, recipe) or LayerValues())
        methods = [self._methods[kind] for kind in self._store.methods_for(name, recipe)]
        size, is_first = sum(each.bytes_for(layer) for each in methods), x.device not in self._room
        room = _room_for_hessians(x) if is_first else self._room[x.device]

        self._room[x.device] = room - size
        return layer, methods if is_first or size <= max(room, 0) else []

    def _see(self, name: str, probe: Probe, call: Call) -> Any:
        result = None
        if name in self._calibration.to_fit:
            if name not in self._layers:
                self._layers[name] = self._admit(name, call.operands[0])
            layer, methods = self._layers[name]

            # The first method may run a call that overwrites its operands, so it comes last here.
            for method in reversed(methods):
                if (own := method.see(layer, call)) is not None:
                    result = own
        return call.function(*call.args, **call.kwargs) if result is None else result

    def _add_to_store(self) -> None:
        total = len(self._calibration.to_fit)
        for done, name in enumerate(list(self._layers)):
            layer, methods = self._layers.pop(name)
            if methods:
                progress(done, total, f"Fitting weights: {total - done} layers to go")
                for method in methods:
                    method.finish(layer)
                self._store.add_fitted(name, layer.recipe, layer.values)
