"""The folders that a command may change for good: devices, and the caches of its libraries."""

import os
import tempfile
from collections.abc import Iterable

_SYSTEM = "/dev", "/proc", "/sys", "/run", "/etc"
_IN_CACHE = "huggingface", "torch", "torch_extensions", "uv"
_IN_HOME = ".triton", ".nv"
_VARIABLES = (
    "HF_HOME",
    "HF_HUB_CACHE",
    "HF_DATASETS_CACHE",
    "TORCH_HOME",
    "TORCH_EXTENSIONS_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "TRITON_CACHE_DIR",
    "CUDA_CACHE_PATH",
)


def is_within(path: str, folders: Iterable[str]) -> bool:
    return any(f"{path}/".startswith(os.path.join(folder, "")) for folder in folders)


def outermost(folders: Iterable[str]) -> list[str]:
    found: list[str] = []
    for folder in sorted(folders):
        found += [] if is_within(folder, found) else [folder]
    return found


def shared_folders() -> list[str]:
    """Else each evaluation would download its model, and compile its kernels, again."""
    home = os.path.expanduser("~")
    cache = os.environ.get("XDG_CACHE_HOME") or f"{home}/.cache"
    folders = [
        *_SYSTEM,
        *(f"{cache}/{name}" for name in _IN_CACHE),
        *(f"{home}/{name}" for name in _IN_HOME),
        *filter(None, map(os.environ.get, _VARIABLES)),
    ]
    return list(map(os.path.realpath, folders))


def is_compiler_cache(path: str) -> bool:
    inductor = os.path.join(os.path.realpath(tempfile.gettempdir()), "torchinductor_")
    return path.startswith(inductor) or "__pycache__" in path.split("/")
