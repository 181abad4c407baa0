"""Records ranges in a pass: of every site that the store lacks, so that one pass serves all."""

from torch import nn

from ...._calibration.ranges import RangeRecorder, Ranges
from ...._calibration.store import Store
from ...._ops.calls import Call
from ...._runtime.scopes import Scope, scope_of
from ...evaluation.current import Probe, site_of
from ...evaluation.request import Calibration
from ...paged import values_of


class Recording:
    def __init__(self, store: Store, calibration: Calibration) -> None:
        self._store, self._calibration = store, calibration
        self._recorders: dict[str, RangeRecorder] = {}
        self._added: set[str] = set()
        self._sites: set[str] = set()  # that have run

    def _recorder(self, name: str, number: int, scope: Scope) -> RangeRecorder | None:
        site = self._calibration.sites[str(number)]["id"]
        if name not in self._recorders and site not in self._store.sites:
            self._recorders[name] = RangeRecorder(Ranges(site, scope.path or "", scope.full_path))
        return self._recorders.get(name)

    def see(self, name: str, probe: Probe, call: Call) -> None:
        if recorder := self._recorder(name, probe.site.number, probe.scope):
            recorder.record(call)

    def _add_idle_layers(self, modules: list[nn.Module]) -> None:
        """Those that never ran beside others of their site that did, such as experts."""
        for module in modules:
            number, scope = site_of(module), scope_of(module)
            name = self._calibration.name_of(number, scope.path)
            if number is None or name is None or name in self._recorders or name in self._added:
                continue

            has_site_run = self._calibration.sites[str(number)]["id"] in self._sites
            if has_site_run and isinstance(module, nn.Linear):
                recorder = self._recorder(name, number, scope)
                if recorder and not (nn.parameter.is_lazy(module.weight) or module.weight.is_meta):
                    recorder.add_weight(nn.Parameter(values_of(module.weight), False))

    def add_to_store(self, modules: list[nn.Module], paths: set[str] | None) -> None:
        """The layers with these paths, or all."""
        self._sites |= {recorder.finish().site for recorder in self._recorders.values()}
        self._add_idle_layers(modules)

        ranges = {name: recorder.finish() for name, recorder in self._recorders.items()}
        if ranges := {
            name: each for name, each in ranges.items() if paths is None or each.path in paths
        }:
            self._added |= ranges.keys()
            self._recorders = {
                name: each for name, each in self._recorders.items() if name not in ranges
            }
            self._store.add_ranges(ranges)
            self._store.refresh()
