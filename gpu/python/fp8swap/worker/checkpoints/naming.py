"""Finds a loaded model's tensors in its checkpoint.

transformers renames some as it loads them, adds or drops a prefix, and stacks a block's experts.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor, nn

from .. import internals
from ..paged import values_of

_OLD_NAMES = {"LayerNorm.gamma": "LayerNorm.weight", "LayerNorm.beta": "LayerNorm.bias"}


class Matrix(NamedTuple):
    parameter: str
    expert: int | None  # its place in a stack of experts


Parts = dict[Matrix, dict[str, slice]]  # for each, which of its rows are in which stored module


def as_saved(model: Any, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    if transformers.__version__.startswith("4."):
        return tensors

    from transformers.core_model_loading import revert_weight_conversion

    return dict(revert_weight_conversion(model, tensors))


def saved_name(model: Any, name: str) -> str:
    """For a tensor that is only renamed."""
    return next(iter(as_saved(model, {name: torch.empty(0)})))


def tensor_of(model: Any, name: str) -> Tensor:
    """Also where a device map has moved it off the GPU, and where it is streamed."""
    path, _, own = name.rpartition(".")
    module = model.get_submodule(path)
    x = getattr(module, own)
    return internals.offloaded_weights(module)[own] if x.is_meta else values_of(x)


def weights_of(path: str, module: nn.Module) -> dict[str, torch.Size]:
    """The shapes of a linear layer's weight, or of a block's stacks of experts."""
    rank = 2 if isinstance(module, nn.Linear) else 3
    own = module.named_parameters(path, recurse=False)
    return {name: x.shape for name, x in own if x.dim() == rank}


def find_parts(model: Any, shapes: dict[str, torch.Size]) -> Parts | None:
    """None unless the checkpoint holds these weights as those of linear layers.

    The rows are numbered, and the numbers are saved in place of the weights.
    """
    numbered, starts, count = {}, [], 0
    for name, shape in shapes.items():
        numbered[name] = torch.arange(count, count + shape[:-1].numel()).view(*shape[:-1], 1)
        starts.append(count)
        count += numbered[name].numel()

    parts: Parts = defaultdict(dict)
    for saved, numbers in as_saved(model, numbered).items():
        numbers = numbers[:, None] if numbers.dim() == 1 else numbers  # an expert is squeezed
        first = int(numbers.min())
        start, name = max(pair for pair in zip(starts, shapes, strict=True) if pair[0] <= first)
        height, is_stack = shapes[name][-2], len(shapes[name]) == 3
        expert, row = divmod(first - start, height)

        in_order = torch.equal(numbers, torch.arange(first, first + numbers.numel())[:, None])
        fits = row + len(numbers) <= height if is_stack else len(numbers) == height
        if not (in_order and fits and saved.endswith(".weight")):
            return None

        matrix = Matrix(name, expert if is_stack else None)
        parts[matrix][saved.removesuffix(".weight")] = slice(row, row + len(numbers))
    return parts


def families(names: Iterable[str]) -> list[list[str]]:
    """Tensors that a checkpoint may join are those of sibling modules."""
    found = defaultdict(list)
    for name in names:
        found[tuple(name.split(".")[:-2])].append(name)
    return list(found.values())


class StoredNames:
    """A checkpoint's own names, which may have another prefix than transformers would save."""

    def __init__(self, model: Any, names: Iterable[str]) -> None:
        self._prefix = f"{model.base_model_prefix}."
        self._names = {self._modern(name): name for name in names}

    @staticmethod
    def _modern(name: str) -> str:
        last = ".".join(name.split(".")[-2:])
        return name.removesuffix(last) + _OLD_NAMES.get(last, last)

    def find(self, saved: str) -> str | None:
        name = self._modern(saved)
        spellings = name, self._prefix + name, name.removeprefix(self._prefix)
        return next((self._names[each] for each in spellings if each in self._names), None)
