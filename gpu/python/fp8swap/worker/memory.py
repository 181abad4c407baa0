"""How much memory the work may take: what is free, and no more than `--memory`."""

import contextlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

import torch

_CUDA_CONTEXT = 600 << 20  # that the driver takes besides what PyTorch allocates


@dataclass
class _Cap:
    size: float = float("inf")
    taken: int = 0  # on a CPU, by the model's weights; a GPU's allocator knows that itself


_cap = _Cap()


def set_cap(size: str | None, device: torch.device) -> None:
    """`size` is a number, and then one of K, M, G and T."""
    _cap.size, _cap.taken = float("inf"), 0
    if size:
        _cap.size = float(size[:-1]) * 1024 ** (1 + "KMGT".index(size[-1]))
    if size and device.type == "cuda":
        _cap.size -= min(_CUDA_CONTEXT, _cap.size / 10)
        total = torch.cuda.mem_get_info(device)[1]
        torch.cuda.set_per_process_memory_fraction(min(_cap.size / total, 1.0), device)


def count_weights(size: int) -> None:
    _cap.taken = size


def free_on_host() -> int:
    """A job's control group may allow far less than the machine has."""
    found = re.search(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())
    size = (
        int(found[1]) << 10 if found else os.sysconf("SC_AVPHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    )

    with contextlib.suppress(OSError, ValueError):
        group = Path(
            "/sys/fs/cgroup" + Path("/proc/self/cgroup").read_text().split("0::")[-1].strip()
        )
        held = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        for folder in (group, *group.parents):
            with contextlib.suppress(OSError, ValueError):
                size = min(size, int((folder / "memory.max").read_text()) - held)
    return size


def free(device: torch.device) -> int:
    if device.type != "cuda":
        return int(min(free_on_host(), _cap.size - _cap.taken))

    allocated = torch.cuda.memory_allocated(device)
    unused = torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device) - allocated
    return int(min(unused, _cap.size - allocated))


def total(device: torch.device) -> int:
    """Of a GPU."""
    return int(min(torch.cuda.get_device_properties(device).total_memory, _cap.size))


def describe(size: float) -> str:
    return f"{size / 2**30:.3g} GiB" if size >= 1 << 30 else f"{size / 2**20:.0f} MiB"
