"""What fusions gain: launches and time under PyTorch's profiler, with members apart and joined."""

from collections.abc import Callable
from typing import Any

import torch
from torch.profiler import DeviceType, ProfilerActivity, profile, record_function

from ..._ops.fusion.results import joining

_SPAN = "fp8swap evaluation"
_ROUNDS = 3
_NO_KERNEL = {
    "empty",
    "empty_like",
    "empty_strided",
    "new_empty",
    "unsafe_split",
    "_unsafe_view",
    "result_type",
}


def _computes(event: Any) -> bool:
    """On the CPU, a launch is an outermost operation of PyTorch's that is more than a view."""
    name, parent = event.name.removeprefix("aten::"), event.cpu_parent
    if not event.name.startswith("aten::") or name in _NO_KERNEL:
        return False
    if parent is not None and parent.name.startswith("aten::"):
        return False

    packet = getattr(torch.ops.aten, name, None)
    is_view = packet is not None and any(getattr(packet, o).is_view for o in packet.overloads())
    return not is_view or any(
        child.name in ("aten::clone", "aten::_to_copy") for child in event.cpu_children
    )


def _measure(evaluate: Callable[[], Any], on_gpu: bool) -> tuple[int, float]:
    activities = [ProfilerActivity.CPU, *[ProfilerActivity.CUDA] * on_gpu]
    with profile(activities=activities) as profiler, record_function(_SPAN):
        evaluate()

    events = profiler.events()
    if on_gpu:
        timed = [e for e in events if e.device_type == DeviceType.CUDA and e.name != _SPAN]
        count = len(timed)
    else:
        timed, count = [e for e in events if e.name == _SPAN], sum(map(_computes, events))
    return count, sum(event.time_range.elapsed_us() for event in timed) / 1e6


def profile_fusions(evaluate: Callable[[], Any], on_gpu: bool) -> dict[str, dict[str, float]]:
    """The quickest of a few evaluations each, in turns. A GPU's time is that of its kernels."""
    profiles: dict[str, dict[str, float]] = {}
    try:
        for name in ("before", "after") * _ROUNDS:
            joining.is_on, joining.most_bytes = name == "after", 0
            launches, seconds = _measure(evaluate, on_gpu)
            if name not in profiles or seconds < profiles[name]["seconds"]:
                profiles[name] = {
                    "launches": launches,
                    "seconds": seconds,
                    "joined_bytes": joining.most_bytes,
                }
    finally:
        joining.is_on = True
    return profiles
