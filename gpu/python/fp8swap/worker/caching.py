"""Keeps tensors in the cache folder, where several workers may look for them at once."""

import os
from pathlib import Path
from typing import Any

import torch

from .faults import Refusal


def keep(tensors: Any, path: Path) -> None:
    """The file appears whole or not at all."""
    partial = path.with_suffix(f".{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.save(tensors, partial)
        partial.replace(path)
    except (OSError, RuntimeError):  # PyTorch reports a full disk as the second
        if partial.exists():
            partial.unlink()
        raise Refusal(
            f"Cannot write {path}. Free some space, or set XDG_CACHE_HOME to another disk."
        ) from None
