"""What each site did in an evaluation, as the workbench reads it."""

from collections import Counter
from typing import Any

from torch import Tensor

from ..._emu.native import Role
from ..._emu.recipe import parse
from ..._emu.statistics import Summary
from .current import Probe, Site, evaluation
from .observer import Spell
from .request import Findings

_MOST_OPERAND_KINDS = 3

_UNMEASURED = {
    "flops": 0,
    "backward_flops": 0,
    "precise": "",
    "bypassed": "",
    "weight": None,
    "weight_kind": "other",
    "weight_count": 0,
    "weight_bytes": 0,
    "weight_tied": False,
}


def _for_json(summary: Summary) -> dict[str, Any]:
    """An error that is not finite has no number in JSON, and becomes the greatest that has."""
    error = summary.squared_error
    return {**vars(summary), "squared_error": error if error < 1e300 else 1e300}


def _report_values(probe: Probe) -> dict[str, Any]:
    report: dict[str, Any] = {"gains": probe.gains} if probe.gains else {}
    if probe.state is not None and evaluation.request.collect_statistics:
        amaxes = probe.state.values.amaxes
        static = {name: float(amaxes[name].max()) for name in Role.NAMES if name in amaxes}
        report |= {"static": static} if static else {}

    # A fusion's own layer only counts calls, and needs no values.
    if probe.is_uncalibrated and probe.state is not None and probe.state.has_sought_values:
        report["uncalibrated"] = True
    return report


def _report_layer(probe: Probe, fetched: list[Tensor]) -> dict[str, Any]:
    counted = probe.statistics if evaluation.request.collect_statistics else {}
    summaries = {Role.NAMES[role]: counted[role].read(fetched) for role in sorted(counted)}
    rounds, form = list(probe.recipe.rounds), None if probe.is_bypassed else probe.form
    rounds[Role.GRADIENT] = probe.recipe.rounds_gradient
    return {
        "path": probe.path or "",
        "calls": probe.calls,
        "recipe": probe.recipe.text,
        "rounded": form is not None and any(rounds[role] for role in form.roles),
        "rounded_backward": form is not None and any(rounds[role] for role in form.gradient_roles),
        "tensors": {name: _for_json(seen) for name, seen in summaries.items() if seen.count},
        **_UNMEASURED,
        **probe.measured,
        **_report_values(probe),
    }


def _report_compiled(site: Site) -> dict[str, Any]:
    rounded = any(parse(site.recipe).rounds)
    facts = {"recipe": site.recipe, "rounded": rounded, "rounded_backward": False}
    return {"path": "", "calls": 1, **facts, "tensors": {}, **_UNMEASURED}


def _report_site(site: Site, probes: list[Probe], fetched: list[Tensor]) -> dict[str, Any]:
    operands = list({kind: None for probe in probes for kind in probe.operands})
    layers = [_report_layer(probe, fetched) for probe in probes]
    is_seen = not site.is_compiled or (evaluation.request.trains and layers)
    return {
        "site": site.number,
        "device": max((probe.device for probe in probes), default=""),  # a GPU before the CPU
        "operands": "; ".join(operands[:_MOST_OPERAND_KINDS]),
        "members": site.members,
        "traffic": sum((probe.traffic for probe in probes), Counter[str]()),
        "compiled": site.is_compiled,
        "layers": layers if is_seen else [_report_compiled(site)],
    }


def _report_warnings() -> list[str]:
    probes = list(evaluation.called)
    warnings = [text for probe in probes for text in list(probe.warnings)]
    if any("delayed" in probe.recipe.amax_sources and probe.calls == 1 for probe in probes):
        warnings.append(
            "A layer with amax=delayed ran only once, so its scales were still 1. "
            "Evaluate in several batches."
        )
    return warnings


def _report_sites() -> list[dict[str, Any]]:
    by_site: dict[Site, list[Probe]] = {
        site: [] for site in evaluation.switches.values() if site.is_compiled
    }
    if by_site and not evaluation.request.trains:
        evaluation.note("Calls inside torch.compile are not counted; such a site shows one call.")

    for probe in list(evaluation.called):
        by_site.setdefault(probe.site, []).append(probe)

    fetched = evaluation.pool.fetch() if evaluation.request.collect_statistics else []
    return [_report_site(site, probes, fetched) for site, probes in by_site.items()]


def findings(spell: Spell = str) -> Findings:
    """Of the evaluation that is under way, or was last."""
    found = Findings()
    if evaluation.observer:
        evaluation.observer.report(found, spell)

    found.sites = _report_sites()
    found.notes = list(dict.fromkeys([*evaluation.notes, *_report_warnings()]))
    return found
