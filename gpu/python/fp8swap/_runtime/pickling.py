"""Lets `torch.load` take what fp8swap adds to a pickled model, under `weights_only` too."""

import sys
from typing import Any


def allow_loading(*names: Any) -> None:
    """For classes and functions that only build a layer or its settings."""
    sys.modules["torch"].serialization.add_safe_globals(list(names))
