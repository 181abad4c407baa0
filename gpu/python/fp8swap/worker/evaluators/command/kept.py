"""A training command's baseline, kept for later plans while nothing that it read has changed."""

import contextlib
import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

_MOST_KEPT = 32


def _stamp(path: str) -> list[int] | None:
    with contextlib.suppress(OSError, ValueError):
        status = os.stat(path)
        return [status.st_size, status.st_ctime_ns]
    return None


@dataclass
class Seeded:
    """One run of the command."""

    curve: list[float]
    printed: dict[str, float]
    start: str = ""
    is_exact: bool = True


@dataclass
class Baseline:
    runs: list[Seeded]  # one for each seed
    code: str = ""  # a digest of the sites that `found` counts
    found: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, list[int] | None] = field(default_factory=dict)

    def depend_on(self, paths: list[str]) -> None:
        self.inputs |= {path: _stamp(path) for path in paths}

    def is_fresh(self) -> bool:
        return all(_stamp(path) == stamp for path, stamp in self.inputs.items())

    def save(self, path: Path) -> None:
        partial = path.with_suffix(f".{os.getpid()}.partial")
        partial.write_text(json.dumps(asdict(self)))
        partial.replace(path)

    def keep(self, path: Path) -> None:
        """In the cache, where a failure only costs another run."""
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            self.save(path)
            for old in sorted(path.parent.iterdir(), key=os.path.getmtime)[:-_MOST_KEPT]:
                old.unlink()

    @classmethod
    def load(cls, path: Path) -> "Baseline | None":
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
            stored = json.loads(path.read_text())
            return cls(**stored | {"runs": [Seeded(**run) for run in stored["runs"]]})
        return None
