"""The observer of a pass over the calibration data. It leaves every result as it was."""

from typing import Any

from torch import nn

from ...._calibration.store import Store
from ...._ops.calls import Call
from ...._runtime.scopes import scope_of
from ...evaluation.current import Probe
from ...evaluation.observer import Observer, without_compiler
from ...evaluation.request import Calibration
from ...faults import Refusal
from .. import parts
from .fitting import Fittings
from .recording import Recording


class Pass(Observer):
    watching = staticmethod(without_compiler)

    def __init__(self, store: Store, calibration: Calibration) -> None:
        self._store, self._calibration = store, calibration
        self.forget()

    def forget(self) -> None:
        self._recording = Recording(self._store, self._calibration)
        self._fittings = Fittings(self._store, self._calibration.to_fit)

    def __call__(self, call: Call) -> Any:
        probe, result = call.layer, None
        assert isinstance(probe, Probe)
        name = self._calibration.name_of(probe.site.number, probe.path)

        if name is not None and not any(x.is_meta for x in call.operands):
            if self._calibration.takes_ranges:
                self._recording.see(name, probe, call)
            result = self._fittings.see(name, call)
        return call.function(*call.args, **call.kwargs) if result is None else result

    def leave_block(self, block: nn.Module) -> None:
        self._add_to_store(list(block.modules()), False)

    def conclude(self) -> None:
        try:
            self._add_to_store(parts.modules_of_models(), True)
        finally:
            self.forget()

    def _add_to_store(self, modules: list[nn.Module], is_all: bool) -> None:
        paths = {scope_of(module).path or "" for module in modules}
        try:
            self._recording.add_to_store(modules, None if is_all else paths)
            self._fittings.add_to_store(None if is_all else paths)
        except OSError as error:
            raise Refusal(
                f"Cannot store the calibrated values: {error}. "
                "Free some space, or set XDG_CACHE_HOME to another disk."
            ) from None
