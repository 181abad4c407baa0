"""Records which layers take the same tensor, and which norm made it.

Engines run the first as one layer, and smoothing can be folded into the second.
"""

import weakref
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from ...._runtime.scopes import scope_of
from ... import internals
from ...evaluation.observer import is_routine

aten = torch.ops.aten

# The names that engines give a group, with its parts in their order.
_FUSED = [
    ("qkv_proj", "q_proj", "k_proj", "v_proj"),
    ("qkv_proj", "query", "key", "value"),
    ("wqkv", "wq", "wk", "wv"),
    ("fused_qkv_a_proj", "q_a_proj", "kv_a_proj_with_mqa"),
    ("gate_up_proj", "gate_proj", "up_proj"),
    ("w13", "w1", "w3"),
]

# Engines are known to keep these apart from the other layers that take the same tensor.
_APART = [
    ("in_proj_qkvz", "in_proj_qkv", "in_proj_z"),
    ("in_proj_ba", "in_proj_b", "in_proj_a"),
    ("in_proj_qkvz", "in_proj_qkvz"),
]

_COPIES = internals.private_op("_to_copy"), aten.clone


def _memory(x: Any) -> Any:
    is_plain = type(x) is Tensor and x.layout == torch.strided and not x.is_nested
    is_plain = is_plain and not internals.is_functorch_wrapped(x)
    return x.untyped_storage() if is_plain else None


def _name_groups(parts: list[str]) -> list[tuple[str, ...]]:
    """Rows as in the tables, for these layers of one module."""
    apart = [row for row in _APART if set(row[1:]) <= set(parts)]
    rest = [part for part in parts if not any(part in row[1:] for row in apart)]
    known = next((row for row in _FUSED if set(row[1:]) == set(rest)), ("+".join(rest), *rest))
    return [row for row in (*apart, known) if len(row) > 2]


class DataFlow:
    """Tensors are known by their memory, so that a view counts as the tensor."""

    def __init__(self) -> None:
        self._takers: weakref.WeakKeyDictionary[Any, dict[Any, str]] = weakref.WeakKeyDictionary()
        self._siblings: dict[str, list[str]] = defaultdict(list)  # by the first of them
        self._grouped: set[str] = set()

        self._norms: weakref.WeakKeyDictionary[Any, tuple[str, int]] = weakref.WeakKeyDictionary()
        self._feeders: dict[str, set[str | None]] = defaultdict(set)  # each layer's norms
        self._shared: set[str] = set()  # the norms that feed more than linear layers

    def see_module(self, module: nn.Module, _: Any, output: Any) -> None:
        """A forward hook for all modules."""
        if is_routine.get():
            return

        weight, path = internals.own_parameters(module).get("weight"), scope_of(module).path
        is_norm = "Norm" in type(module).__name__ and weight is not None and weight.dim() == 1
        if is_norm and path and _memory(output) is not None and weight is not None:
            if output.shape[-1:] == weight.shape and not hasattr(module, "running_mean"):
                self._norms[_memory(output)] = path, len(weight)

    def _norm_of(self, x: Any) -> tuple[str, int] | None:
        memory = _memory(x)
        return None if memory is None else self._norms.get(memory)

    def see_other_use(self, tensors: list[Tensor]) -> None:
        self._shared.update(norm[0] for norm in map(self._norm_of, tensors) if norm)

    def see_operation(self, op: Any, tensors: list[Tensor], result: Any) -> None:
        """One at no site. A copy, or a mask on the tokens, leaves each channel what it was."""
        if op.is_view or not self._norms or not tensors:
            return

        is_mask = op is aten.mul.Tensor and len(tensors) == 2 and tensors[1].shape[-1:] == (1,)
        norm = self._norm_of(tensors[0])
        if norm and (is_mask or op.overloadpacket in _COPIES) and _memory(result) is not None:
            self._norms[_memory(result)] = norm
        else:
            self.see_other_use(tensors)

    def see_linear(self, path: str, x: Tensor) -> None:
        if is_routine.get() and path in self._grouped:
            return

        norm = self._norm_of(x)
        if norm and (x.size(-1) != norm[1] or x.stride(-1) != 1):
            self._shared.add(norm[0])
        self._feeders[path].add(norm and norm[0])

        if (memory := _memory(x)) is not None:
            version = 0 if x.is_inference() else internals.version_of(x)
            key = path.rpartition(".")[0], x.storage_offset(), x.numel(), x.stride(-1), version
            first = self._takers.setdefault(memory, {}).setdefault(key, path)
            if path not in self._grouped:
                self._grouped.add(path)
                self._siblings[first].append(path)

    def describe(self, precise: set[str]) -> dict[str, dict[str, Any]]:
        """By path: its fused `group` and its `place` there, and a `norm` that can be folded."""
        found: dict[str, dict[str, Any]] = defaultdict(dict)
        for first, paths in self._siblings.items():
            parent = first[: first.rfind(".") + 1]
            parts = [path.removeprefix(parent) for path in paths if path not in precise]
            for name, *members in _name_groups(parts):
                for place, member in enumerate(members):
                    found[parent + member] |= {"group": parent + name, "place": place}

        unfit = (
            norms for path, norms in self._feeders.items() if len(norms) > 1 or path in precise
        )
        shared = self._shared.union(*unfit)
        for path, (norm, *_) in self._feeders.items():
            if norm and norm not in shared:
                found[path]["norm"] = norm
        return found
