"""Fits layers in a pass: in running order, while their Hessians fit. Later passes take the rest."""

from typing import Any

import torch
from torch import Tensor

from ...._calibration.method import Fitting, Method
from ...._calibration.store import METHODS, Store
from ...._emu.recipe import parse
from ...._evaluation.progress import progress
from ...._ops.calls import Call
from ...._runtime.values import LayerValues
from ... import memory

_MOST_CPU_BYTES = 1 << 30


def _room_for_hessians(x: Tensor) -> int:
    return memory.free(x.device) // 2 if x.is_cuda else min(_MOST_CPU_BYTES, memory.free(x.device))


class Fittings:
    def __init__(self, store: Store, to_fit: dict[str, list[str]]) -> None:
        self._store, self._to_fit = store, to_fit
        self._methods = {kind: kind() for kind in METHODS}
        self._layers: dict[str, list[tuple[Fitting, list[Method]]]] = {}  # no methods: it waits
        self._paths: dict[str, str] = {}
        self._room: dict[torch.device, int] = {}

    def _admit(self, name: str, text: str, call: Call) -> tuple[Fitting, list[Method]]:
        recipe, device = parse(text), call.operands[0].device
        layer = Fitting(recipe, self._store.values(name, recipe) or LayerValues())
        methods = [self._methods[kind] for kind in self._store.methods_for(name, recipe)]
        size, is_first = sum(each.bytes_for(call) for each in methods), device not in self._room
        room = _room_for_hessians(call.operands[0]) if is_first else self._room[device]

        self._room[device] = room - size
        return layer, methods if is_first or size <= max(room, 0) else []

    def see(self, name: str, call: Call) -> Any:
        """None, unless the model must go on with this result in place of the plain one."""
        if name not in self._layers:
            self._paths[name] = call.layer.path or ""
            self._layers[name] = [self._admit(name, t, call) for t in self._to_fit.get(name, [])]

        # The first method may run a call that overwrites its operands, so it comes last here.
        results = [
            method.see(layer, call)
            for layer, methods in self._layers[name]
            for method in reversed(methods)
        ]
        return next((result for result in results if result is not None), None)

    def _finish(self, name: str, layer: Fitting, methods: list[Method]) -> None:
        """Its values are derived anew, as its ranges may be from this very pass."""
        if methods and name in self._store.ranges and self._store.is_pending(name, layer.recipe):
            layer.values = self._store.values(name, layer.recipe) or layer.values
            for method in methods:
                method.finish(layer)
            self._store.add_fitted(name, layer.recipe, layer.values)

    def add_to_store(self, paths: set[str] | None) -> None:
        """The layers with these paths, or all. Their Hessians make room for others."""
        names = [
            name
            for name, layers in self._layers.items()
            if layers and (paths is None or self._paths[name] in paths)
        ]
        for done, name in enumerate(names):
            if paths is None:
                progress(done, len(names), f"Fitting weights: {len(names) - done} layers to go")
            for layer, methods in self._layers[name]:
                self._finish(name, layer, methods)
            self._layers[name] = []
        self._room.clear()
