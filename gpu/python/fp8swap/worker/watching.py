"""Carries out an evaluation's orders in this process."""

import contextlib
from collections.abc import Iterator

import torch

from . import layers
from .flops import FlopMeter
from .orders import Findings, Orders
from .sites import board


@contextlib.contextmanager
def following(orders: Orders) -> Iterator[None]:
    board.begin(orders)
    board.meter = FlopMeter() if orders.meters else None
    layers.switch_all()

    with contextlib.ExitStack() as stack:
        if orders.watches:
            stack.enter_context(layers.watch_plain_layers())
        if board.meter is not None:
            # The fused path of nn.MultiheadAttention has no formula.
            attention = torch.backends.mha
            stack.callback(attention.set_fastpath_enabled, attention.get_fastpath_enabled())
            attention.set_fastpath_enabled(False)

            # Compiled code cannot be metered, and fails where it insists on a whole graph.
            if hasattr(torch.compiler, "set_stance"):
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            stack.enter_context(board.meter)
        yield


def findings() -> Findings:
    """Of the evaluation that is under way, or was last."""
    sites, meter = board.report(), board.meter or FlopMeter()
    return Findings(sites, meter.total, meter.unreached, list(board.notes), board.culprit)
