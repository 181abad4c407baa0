"""How far each block's output is from the baseline's, which shows the error growing with depth."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from ..._runtime import scopes
from .. import internals
from . import parts

_MOST_VALUES = 1 << 14  # kept of each block's first output


def _sample(output: Any) -> Tensor | None:
    while isinstance(output, (tuple, list)) and output:
        output = output[0]
    if type(output) is not Tensor or not output.is_floating_point() or output.is_nested:
        return None
    if not output.numel() or output.is_meta or internals.tracing_state():
        return None

    rows = output.detach().reshape(-1, output.size(-1) if output.dim() else 1)
    return rows[:: -(-rows.numel() // _MOST_VALUES)].clone()


@contextlib.contextmanager
def sampling(is_wanted: bool = True) -> Iterator[dict[str, Tensor]]:
    """Gives the samples by path, in running order."""
    samples: dict[str, Tensor] = {}

    def keep(scope: scopes.Scope, output: Any) -> None:
        scope.on_output = None
        if (sample := _sample(output)) is not None:
            samples.setdefault(scope.path or "", sample)

    blocks = parts.blocks() if is_wanted else []
    for block in blocks:
        if type(block) in (nn.Sequential, nn.TransformerEncoderLayer, nn.TransformerDecoderLayer):
            scopes.track(type(block))

    watched = {scopes.scope_of(block) for block in blocks} - {scopes.UNBOUND}
    for scope in watched:
        scope.on_output = functools.partial(keep, scope)
    try:
        yield samples
    finally:
        for scope in watched:
            scope.on_output = None


def errors(baseline: dict[str, Tensor], patched: dict[str, Tensor]) -> list[dict[str, Any]]:
    """The mean over rows, so that the few tokens with huge activations do not hide the rest."""
    rows = []
    for path, after in patched.items():
        if path in baseline and baseline[path].shape == after.shape:
            before = baseline[path].to(after.device, torch.float32)
            ratios = (after - before).norm(dim=-1) / before.norm(dim=-1)
            rows.append((path, ratios[before.any(-1)].mean().nan_to_num(0.0, 1e30).cpu()))
    return [{"path": path, "error": float(error)} for path, error in rows]
