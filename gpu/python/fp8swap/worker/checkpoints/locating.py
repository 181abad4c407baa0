"""Finds the bytes of each weight of a model that was built without them."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from .. import internals
from . import naming

_DTYPES = {"F64": torch.float64, "F32": torch.float32, "F16": torch.float16, "BF16": torch.bfloat16}


class Unstreamable(Exception):
    """Its text is the reason."""


class Stored(NamedTuple):
    path: Path
    start: int
    size: int
    dtype: str
    shape: list[int]


class Piece(NamedTuple):
    """A stored tensor, and the view of a weight that it fills: on the meta device."""

    path: Path
    start: int
    dtype: torch.dtype
    view: Tensor


def read_headers(paths: list[Path]) -> dict[str, Stored]:
    """Of safetensors files that are known to be sound. Their own library gives no offsets."""
    found = {}
    for path in paths:
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(length))

        header.pop("__metadata__", None)
        for name, entry in header.items():
            start, end = entry["data_offsets"]
            found[name] = Stored(
                path, 8 + length + start, end - start, entry["dtype"], entry["shape"]
            )
    return found


class _KeepingViews(TorchFunctionMode):
    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_copy = function in (Tensor.contiguous, Tensor.clone, torch.clone)
        return args[0] if is_copy else function(*args, **(kwargs or {}))


def locate(
    model: Any, weights: dict[str, Tensor], stored: dict[str, Stored]
) -> dict[str, list[Piece]]:
    """transformers would save a weight as views of it, so those views are where the bytes go."""
    names, found = naming.StoredNames(model, stored), defaultdict(list)
    for family in naming.families(weights):
        empty = {name: torch.empty_like(weights[name], device="meta") for name in family}
        owners = {id(x): name for name, x in empty.items()}
        with _KeepingViews():
            views = naming.as_saved(model, dict(empty))

        for saved, view in views.items():
            owner, name = owners.get(id(internals.base_of(view))), names.find(saved)
            if owner is None:
                raise Unstreamable(f"transformers rearranges {saved} as it loads it")
            if name is None:
                continue  # as with a tied head
            if view.dim() > 1 and list(view.shape) != stored[name].shape == list(view.mT.shape):
                view = view.mT  # transformers takes some stacks of experts either way round
            if stored[name].dtype not in _DTYPES or stored[name].shape != list(view.shape):
                raise Unstreamable(f"{name} is not stored as plain floats of the model's shape")
            found[owner].append(Piece(*stored[name][:2], _DTYPES[stored[name].dtype], view))

    return {
        name: pieces
        for name, pieces in found.items()
        if sum(each.view.numel() for each in pieces) == weights[name].numel()
    }
