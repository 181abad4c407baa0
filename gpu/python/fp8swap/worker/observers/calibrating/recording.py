"""Records ranges in a pass: of every site that the store lacks, so that one pass serves all."""

from torch import nn

from ...._calibration.ranges import RangeRecorder, Ranges
from ...._calibration.store import Store
from ...._ops.calls import Call
from ...._runtime.scopes import Scope, scope_of
from ...evaluation.current import Probe, site_of
from ...evaluation.request import Calibration
from .. import parts


class Recording:
    def __init__(self, store: Store, calibration: Calibration) -> None:
        self._store, self._calibration = store, calibration
        self._recorders: dict[str, RangeRecorder] = {}

    def _recorder(self, name: str, number: int, scope: Scope) -> RangeRecorder | None:
        site = self._calibration.sites[str(number)]["id"]
        if name not in self._recorders and site not in self._store.sites:
            self._recorders[name] = RangeRecorder(Ranges(site, scope.path or "", scope.full_path))
        return self._recorders.get(name)

    def see(self, name: str, probe: Probe, call: Call) -> None:
        if recorder := self._recorder(name, probe.site.number, probe.scope):
            recorder.record(call)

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

    def add_to_store(self) -> None:
        if sites := {recorder.finish().site for recorder in self._recorders.values()}:
            self._add_idle_layers(sites)
            self._store.add_ranges({name: each.finish() for name, each in self._recorders.items()})
            self._store.refresh()
