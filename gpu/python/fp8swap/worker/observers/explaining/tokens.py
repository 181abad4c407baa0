"""The tokens that the model is being run on, so that a layer's rows can be named."""

import contextlib
import functools
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn


@dataclass
class Batch:
    first_sample: int = 0
    size: int = 0
    ids: dict[str, Tensor] = field(default_factory=dict)  # each [samples, positions], by keyword
    mask: Tensor | None = None  # of "input_ids"


@dataclass
class Rows:
    """What the rows of a tensor [samples, positions, channels] stand for."""

    first_sample: int | None  # None where they are in no known order, as an expert's are
    shape: tuple[int, int]
    ids: Tensor | None = None
    mask: Tensor | None = None


_batch: ContextVar[Batch | None] = ContextVar("batch", default=None)


def _is_ids(x: Any) -> bool:
    return isinstance(x, Tensor) and x.dim() == 2 and x.dtype in (torch.int32, torch.int64)


def _begin_batch(count: list[int], _: nn.Module, args: tuple[Any, ...], kwargs: Any) -> None:
    given = dict(zip(["input_ids"], args, strict=False)) | kwargs
    first = next((x for x in (*args, *kwargs.values()) if isinstance(x, Tensor) and x.dim()), ())
    ids = {name: x for name, x in given.items() if name.endswith("input_ids") and _is_ids(x)}
    mask = kwargs.get("attention_mask")

    _batch.set(Batch(count[0], len(first), ids, mask if isinstance(mask, Tensor) else None))
    count[0] += len(first)


@contextlib.contextmanager
def following(models: list[nn.Module]) -> Iterator[None]:
    """Each model counts its own samples. One with no weights is a loss or the like."""
    _batch.set(None)
    with contextlib.ExitStack() as stack:
        for model in models:
            if next(model.parameters(), None) is not None:
                hook = functools.partial(_begin_batch, [0])
                stack.enter_context(model.register_forward_pre_hook(hook, with_kwargs=True))
        yield


def rows_of(shape: tuple[int, int], path: str, is_in_order: bool) -> Rows:
    """For a tensor of the present batch. Its samples and positions may be one dimension."""
    batch, count = _batch.get() or Batch(size=shape[0]), shape[0] * shape[1]
    names = sorted(batch.ids, key=lambda name: ("decoder" in name) != ("decoder" in path))

    for name in names if is_in_order else ():
        ids = batch.ids[name]
        if ids.shape == shape or (ids.numel(), 1) == shape:
            mask = batch.mask if name == "input_ids" else None
            mask = mask.bool() if mask is not None and mask.shape == ids.shape else None
            return Rows(batch.first_sample, (len(ids), count // len(ids)), ids, mask)
    return Rows(batch.first_sample if is_in_order and shape[0] == batch.size else None, shape)
