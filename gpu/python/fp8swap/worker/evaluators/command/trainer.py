"""In a command's Python: sends the worker each step's loss, and stops the script when asked to."""

import contextlib
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, distributed

from ...._emu import noise
from ... import internals
from ...digests import digest_of
from ...evaluation.current import evaluation
from ...evaluation.observer import without_compiler
from ...evaluation.request import Request
from ...observers.training.audit import Audit, is_sampled
from ...observers.training.steps import StepWatcher

_SEND_SECONDS = 0.25  # reading a loss waits for the GPU
_PATIENCE_SECONDS = 20  # for the other ranks' last step


class Trainer:
    def __init__(self, ask: Callable[..., Any], request: Request, end_meter: Callable[[], None]):
        self._ask, self._request, self._end_meter = ask, request, end_meter
        self._watcher, self._eager = StepWatcher(self._see_step), contextlib.ExitStack()
        self._steps, self._sent_at = 0, 0.0
        self._unsent: list[Tensor] = []
        self._rank, self._ranks = 0, 1

    def install(self) -> None:
        self._watcher.install()
        os.register_at_fork(after_in_child=self._unsent.clear)
        if self._request.trains or self._request.count_flops:
            self._watcher.watch_inputs()
        if self._request.trains:
            self._eager.enter_context(without_compiler())
            noise.begin_batch(self._request.seed)

    def send(self) -> None:
        if self._unsent:
            losses = torch.stack([x.to(self._unsent[0].device) for x in self._unsent])
            is_exact = losses.is_cpu and not internals.has_compiled()
            self._ask("losses", self._rank, losses.tolist(), is_exact)
            self._unsent.clear()
        self._sent_at = time.monotonic()

    def _begin(self) -> None:
        if distributed.is_available() and distributed.is_initialized():
            self._rank, self._ranks = distributed.get_rank(), distributed.get_world_size()
        self._ask("start", digest_of(sys.argv, self._watcher.start.value()))
        self._eager.close()
        self._end_meter()

    def _stop(self) -> None:
        """A rank that left early would break the others' last exchange."""
        self.send()
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while (self._ask("stop", self._rank) or self._ranks) < self._ranks:
            if time.monotonic() > deadline:
                break
            time.sleep(0.02)

    def _see_step(self, loss: Tensor) -> None:
        self._steps += 1
        if 0 < self._request.steps < self._steps:  # the script has caught our exit
            raise SystemExit(0)
        if self._steps == 1:
            self._begin()

        self._unsent.append(loss)
        if isinstance(evaluation.observer, Audit):
            evaluation.observer.finish_step()

        # Only eager code can be audited. Every run has the same eager steps, so that they pair.
        self._eager.close()
        if is_sampled(self._steps + 1):
            self._eager.enter_context(without_compiler())

        if self._steps == self._request.steps:
            self._stop()
            raise SystemExit(0)
        if time.monotonic() > self._sent_at + _SEND_SECONDS:
            self.send()
