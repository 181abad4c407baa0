"""Freezes each layer of a model that can be frozen, and names the others."""

import warnings
from collections import Counter, defaultdict
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from ..._layers import EMULATING
from ..._ops.cast import is_floating
from ..._runtime.layer import Layer, layer_of
from ..._runtime.resolving import layer_in_module
from ..._runtime.scopes import join, name_modules, repin_forward, scope_of
from .discovering import Example, Findings, discover, discover_unaided
from .gated import fuse_if_gated
from .linear import FrozenLinear
from .numerics import find_obstacle, numerics_of
from .siblings import siblings_in
from .stored import Use
from .weight import FrozenWeight

_NO_EXAMPLE = (
    "only a run shows how the model's code uses this; "
    "call fp8swap.freeze(model, lambda model: model(x))"
)
_USED_OUTSIDE = "the model also uses its values outside a swapped product"


def _path(module: nn.Module, name: str = "") -> str:
    path = scope_of(module).path or ""
    return (join(path, name) if name else path) or "the model"


def _is_plain_linear(module: nn.Module) -> bool:
    return type(module) is EMULATING[nn.Linear]


def _swapped_layer(module: Any) -> Layer | None:
    """None too for a module that is frozen already, or only holds other layers."""
    if not hasattr(module, "fp8_recipe") or isinstance(module, nn.TransformerEncoderLayer):
        return None
    if any(isinstance(child, FrozenWeight) for child in module.children()):
        return None

    layer = layer_of(layer_in_module(module.fp8_recipe, module))
    return None if layer.recipe.is_off else layer


def _weight_obstacle(module: nn.Module, weight: Any, layer: Layer) -> str | None:
    if getattr(getattr(module, "_hf_hook", None), "offload", False):
        return "its weight is offloaded"
    if type(weight) is not nn.Parameter or not is_floating(weight) or not weight.numel():
        return "its weight is not a plain f32, bf16 or fp16 parameter with values in it"
    return find_obstacle(layer.recipe)


def _use_obstacle(weight: Tensor, uses: list[Use]) -> str | None:
    if len({(use.layer.recipe.text, *use[1:]) for use in uses}) > 1:
        return "it is multiplied in more than one way, and only one can be stored"

    numerics = numerics_of(uses[0].layer.recipe.text)
    is_whole = numerics.input_block == "tensor" and not numerics.is_fusible
    if weight.dim() == 3 and (is_whole or numerics.input_block == "128x128"):
        return "the inputs of experts need block=row or 1x128, or block=tensor with plain rounding"
    return None


def _can_share(first: Any, other: Any) -> bool:
    """Whether the same cast of the input serves both."""
    a, b = first.weight, other.weight
    pairs = (a.input_amax, b.input_amax), (a.smoothing, b.smoothing)
    return (a.recipe, first.in_features) == (b.recipe, other.in_features) and all(
        x is y or (x is not None and y is not None and not x.is_meta and x.equal(y.to(x.device)))
        for x, y in pairs
    )


def _join_siblings(module: nn.Module) -> None:
    layers = {name: m for name, m in module._modules.items() if isinstance(m, FrozenLinear)}
    for names in siblings_in(module, set(layers)) if len(layers) > 1 else []:
        members = list(dict.fromkeys(layers[name] for name in names))
        while members:
            first, *rest = members
            vars(first)["followers"] = tuple(m for m in rest if _can_share(first, m))
            members = [m for m in rest if m not in first.followers]
        fuse_if_gated(module)


class _Freezer:
    """It holds no parameter, so that each is freed as soon as it is replaced."""

    def __init__(self, model: nn.Module, findings: Findings, is_fast: bool) -> None:
        self._findings, self._is_fast = findings, is_fast
        self._holders = Counter(id(x) for m in model.modules() for x in m._parameters.values())
        self._of_layers = {id(m.weight) for m in model.modules() if _is_plain_linear(m)}
        self._stored = WeakIdKeyDictionary()  # so that a tied weight is stored once
        self.refusals: dict[str, list[str]] = defaultdict(list)  # names, by the reason

    def _store(self, weight: Tensor, use: Use, runs_products: bool) -> FrozenWeight:
        stored = FrozenWeight(weight, use, runs_products, self._is_fast)
        if stored.input_amax is not None or stored.smoothing is not None:
            return stored
        key = stored.recipe, *use[1:], runs_products
        return self._stored.setdefault(weight, {}).setdefault(key, stored)

    def _replace(self, module: nn.Module, name: str, use: Use) -> None:
        stored = self._store(getattr(module, name), use, runs_products=True)
        delattr(module, name)
        module.add_module(name, stored)

    def _layer_obstacle(self, module: nn.Module, layer: Layer) -> str | None:
        if isinstance(module, nn.MultiheadAttention):
            was_seen = id(module.in_proj_weight) in self._findings.other_uses
            return "cross-attention cuts its weight in three" if was_seen else _NO_EXAMPLE
        if not isinstance(module, nn.Linear):
            return "only linear layers and matrix products can be frozen"

        # Where the weight is tied, the other use is that of its other holder, which keeps it.
        weight = module._parameters.get("weight")
        if id(weight) in self._findings.other_uses and self._holders[id(weight)] == 1:
            return _USED_OUTSIDE
        return _weight_obstacle(module, weight, layer)

    def freeze_layer(self, module: Any) -> None:
        """For a layer whose class was swapped."""
        layer = _swapped_layer(module)
        if layer is None:
            return

        if obstacle := self._layer_obstacle(module, layer):
            self.refusals[obstacle].append(_path(module))
        elif _is_plain_linear(module):
            FrozenLinear.convert(module, self._store(module.weight, Use(layer), False))
            repin_forward(module)
        else:
            self._replace(module, "weight", Use(layer))

    def freeze_operands(self, module: nn.Module) -> None:
        """For the parameters that swapped operations multiply."""
        for name, weight in list(module._parameters.items()):
            uses = self._findings.uses.get(id(weight))
            if weight is None or not uses:
                continue

            obstacle = _weight_obstacle(module, weight, uses[0].layer) or _use_obstacle(
                weight, uses
            )
            if id(weight) in self._findings.other_uses:
                obstacle = _USED_OUTSIDE
            if not obstacle:
                self._replace(module, name, uses[0])
            elif id(weight) not in self._of_layers:  # as an embedding is, with a tied head
                self.refusals[obstacle].append(_path(module, name))


def _warn(refusals: dict[str, list[str]]) -> None:
    lines = ["These layers were not frozen, and keep their emulation:"]
    for reason, names in refusals.items():
        lines += [f"  {', '.join(dict.fromkeys(names))}", f"    because {reason}."]
    warnings.warn("\n".join(lines), stacklevel=4)


def freeze_model(model: nn.Module, example: Example | None, is_fast: bool) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(f"fp8swap.freeze takes an nn.Module, not {type(model).__name__}.")
    if example is not None and not callable(example):
        raise TypeError("The example is a function that calls the model: lambda model: model(x).")

    name_modules(model, is_provisional=True)
    modules = list(model.modules())
    for module in modules:  # so that a bad recipe or calibration file leaves the model as it was
        _swapped_layer(module)

    findings = discover_unaided(model) if example is None else discover(model, example)
    freezer = _Freezer(model, findings, is_fast)
    with torch.inference_mode(False):
        for module in modules:
            if not _is_plain_linear(module):
                freezer.freeze_operands(module)
            freezer.freeze_layer(module)
        for module in modules:
            _join_siblings(module)

    freezer.refusals[_NO_EXAMPLE] += [_path(module, name) for module, name in findings.unseen]
    freezer.refusals["they multiply no whole weight of the model"] += findings.weightless
    if refusals := {reason: names for reason, names in freezer.refusals.items() if names}:
        _warn(refusals)
    elif not any(isinstance(module, FrozenWeight) for module in model.modules()):
        message = "The model has no swapped layer to freeze. Apply a plan or a patch first."
        warnings.warn(message, stacklevel=3)
