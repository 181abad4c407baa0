"""Keeps the libraries' bytecode in our cache, where their installer has compiled none.

The worker writes no `__pycache__`, so it would otherwise compile all of PyTorch at every start.
"""

import importlib.machinery
import importlib.util
import sys
import sysconfig
from pathlib import Path
from typing import Any


def keep_in(folder: Path) -> None:
    torch = importlib.util.find_spec("torch")
    if torch is None or not torch.cached or Path(torch.cached).exists() or sys.pycache_prefix:
        return

    loader, libraries = (
        importlib.machinery.SourceFileLoader,
        ("-packages/", sysconfig.get_path("stdlib")),
    )
    write = loader.set_data

    def set_data(self: Any, path: str, *args: Any, **kwargs: Any) -> None:
        if any(part in path for part in libraries):
            write(self, path, *args, **kwargs)

    loader.set_data = set_data  # type: ignore[method-assign]
    sys.pycache_prefix, sys.dont_write_bytecode = str(folder), False
