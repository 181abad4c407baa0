"""Counts the draws of stochastic rounding, so that calls differ and runs repeat."""

import functools
import sys
import threading
from collections.abc import Callable
from typing import Any

# An operation that casts several tensors takes one draw, and adds their roles to it.
_STRIDE = 16
_DRAWS_OF_A_BATCH = 1 << 24
_FIRST = -1  # stands for any seed that has not drawn yet

_counts: dict[int, int] = {}
_counting = threading.Lock()
_rewinds = 0


def next_draw(seed: int) -> int:
    _follow_generator()
    with _counting:
        draw = _counts.get(seed, _counts.get(_FIRST, 0))
        _counts[seed] = draw + _STRIDE
    return draw


def rewind() -> None:
    """Starts stochastic rounding again from its first draw, and delayed scales with no history."""
    global _rewinds
    _rewinds += 1
    _counts.clear()


def count_rewinds() -> int:
    return _rewinds


def save() -> dict[int, int]:
    return _counts.copy()


def restore(counts: dict[int, int] | None = None) -> None:
    _counts.clear()
    _counts.update(counts or {})


def begin_batch(number: int) -> None:
    """Its draws then do not depend on whether the batches before it have finished."""
    restore({_FIRST: number * _DRAWS_OF_A_BATCH})


@functools.cache
def _follow_generator() -> None:
    """Drawing from PyTorch's generator instead would change the model's own dropout."""
    restore_with_generator(save, restore)


def restore_with_generator(save: Callable[[], Any], restore: Callable[..., None]) -> None:
    """Activation checkpointing repeats dropout by setting PyTorch's generator back during the
    backward pass. Other state then goes back with it. `restore` gets no argument for a state of
    the generator from before this call.
    """
    from torch.utils.weak import WeakIdKeyDictionary

    torch = sys.modules["torch"]
    get_state, set_state, saved = torch.get_rng_state, torch.set_rng_state, WeakIdKeyDictionary()

    @functools.wraps(get_state)
    def get_rng_state() -> Any:
        state = get_state()
        saved[state] = (save(),)
        return state

    @functools.wraps(set_state)
    def set_rng_state(new_state: Any) -> None:
        set_state(new_state)
        if torch._C._current_graph_task_id() != -1:
            restore(*saved.get(new_state, ()))

    torch.get_rng_state, torch.set_rng_state = get_rng_state, set_rng_state  # type: ignore[attr-defined]
