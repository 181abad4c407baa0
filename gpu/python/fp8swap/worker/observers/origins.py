"""Where in the source a model and its layers are built, and whether it has been trained."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.modules import module as hooks
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.weak import WeakIdKeyDictionary

from ..._layers import EMULATING
from ..._runtime.models import follow_models, models
from ..._runtime.scopes import scope_of
from .. import internals
from ..faults import is_machinery
from ..paged import values_of

_SAMPLED_WEIGHTS, _SAMPLED_SIZE, _SMALLEST_SIZE = 8, 256, 8
_RANDOM_UP_TO = 1.15  # times the largest singular value of a random matrix


class Frame(NamedTuple):
    file: str
    module: str
    line: int = 0
    is_constructor: bool = False  # of the module in question


Stack = tuple[Frame, ...]  # the innermost first

_layer_stacks: dict[str, Stack] = {}  # the first for each file that builds layers
_model_stacks = WeakIdKeyDictionary()
_stepped: set[type] = set()  # the kinds of optimizer that have taken a step


def current_stack(built: nn.Module | None = None) -> Stack:
    """Without the frames of PyTorch and of fp8swap."""
    frames = []
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        code, name = frame.f_code, str(frame.f_globals.get("__name__"))
        if not is_machinery(code.co_filename) and name.partition(".")[0] != "torch":
            builds = built is not None and code.co_name == "__init__"
            is_own = builds and frame.f_locals.get("self") is built
            frames.append(Frame(code.co_filename, name, frame.f_lineno, is_own))
        frame = frame.f_back
    return tuple(frames)


def _see_parameter(layer: nn.Module, *_: Any) -> None:
    if isinstance(layer, tuple(EMULATING)) and (stack := current_stack()):
        _layer_stacks.setdefault(stack[0].file, stack)

        # A subclass may have no constructor of its own.
        name = type(layer).__module__
        file = getattr(sys.modules.get(name), "__file__", None)
        if file and name.partition(".")[0] not in ("torch", "fp8swap"):
            _layer_stacks.setdefault(file, (Frame(file, name), *stack))


def _see_child(parent: nn.Module, *_: Any) -> None:
    if parent not in _model_stacks:
        _model_stacks[parent] = current_stack(parent)


def follow_building() -> None:
    hooks.register_module_parameter_registration_hook(_see_parameter)
    hooks.register_module_module_registration_hook(_see_child)
    register_optimizer_step_post_hook(lambda optimizer, *_: _stepped.add(type(optimizer)))
    follow_models()


def describe_files(
    stacks: list[Stack], with_layers: bool, spell: Callable[[str], str]
) -> dict[str, dict[str, Any]]:
    """The files in which these stacks end, by the path that an import gives them."""
    files: dict[str, dict[str, Any]] = {}
    for first, *callers in [*stacks, *(_layer_stacks.values() if with_layers else [])]:
        stem = first.module.replace(".", "/")
        for path in (f"{stem}.py", f"{stem}/__init__.py"):
            if first.file.endswith(f"/{path}"):
                others = list(dict.fromkeys(spell(frame.file) for frame in callers))
                files.setdefault(path, {"location": spell(first.file), "callers": others})
    return files


def _unwrapped(model: nn.Module) -> list[nn.Module]:
    """The innermost first. Wrappers add no name to a path."""
    return [part for part in model.modules() if scope_of(part).path == ""][::-1]


def describe_building(spell: Callable[[str], str]) -> list[list[Any]]:
    """The lines that build the largest model: its constructors, and then their callers."""
    by_size = sorted(models(), key=lambda model: -sum(1 for _ in model.parameters()))
    known = (part for model in by_size for part in _unwrapped(model) if part in _model_stacks)
    stack: Stack = next((_model_stacks[part] for part in known), ())

    own = [index for index, frame in enumerate(stack) if frame.is_constructor]
    frames = [*(stack[index] for index in reversed(own)), *stack[max(own, default=-1) + 1 :]]
    return [[spell(frame.file), frame.line, frame.is_constructor] for frame in frames]


def _looks_random(weight: Tensor) -> bool:
    """Training makes a few singular values stand out from those of noise."""
    corner = values_of(weight).flatten(1)[:_SAMPLED_SIZE, :_SAMPLED_SIZE].float().cpu()
    of_noise = corner.square().mean().sqrt() * sum(size**0.5 for size in corner.shape)
    if not of_noise.isfinite():
        return False
    return bool(torch.linalg.matrix_norm(corner, 2) <= _RANDOM_UP_TO * of_noise)


def is_untrained(modules: list[nn.Module]) -> bool:
    """No state has been loaded, no optimizer has run, and the largest weights look random."""
    if _stepped or any(scope_of(module).is_loaded for module in modules):
        return False

    weights = [
        weight
        for module in modules
        if type(weight := internals.own_parameters(module).get("weight")) is nn.Parameter
        and weight.is_floating_point()
        and not weight.is_meta
        and weight.dim() > 1
        and min(len(weight), weight.shape[1:].numel()) >= _SMALLEST_SIZE
    ]
    largest = sorted(weights, key=lambda weight: -weight.numel())[:_SAMPLED_WEIGHTS]
    return bool(largest) and all(map(_looks_random, largest))
