"""Module paths, and which module is running.

Naming a model gives each module a scope, and wraps the `forward` of its own classes so that it
makes that scope the running one. Hooks would not do: they change which kernels PyTorch takes, and a
direct call of `forward` passes them by.
"""

from __future__ import annotations

import functools
import sys
import threading
import types
import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from .switch import ENABLED

if TYPE_CHECKING:
    from torch import nn

Model = TypeVar("Model", bound="nn.Module")

SCOPE = "_fp8swap_scope"
_IS_LOADED = "_fp8swap_is_loaded"
_PICKLED_PATH = "_fp8swap_path"  # what the first release gave a module in place of a scope

# The children in which wrappers hold the model, by the package that the wrapper comes from.
_WRAPPED_IN = {
    "torch": {"_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module", "module"},
    "peft": {"base_model", "model", "base_layer", "original_module"},
}


class Scope:
    """One module's place in its model, and the layers that run there."""

    def __init__(self, path: str | None = None, full_path: str = "", owner: type | None = None):
        self.path = path  # None until the model is named
        self.full_path = full_path  # with the names that wrappers add
        self.owner = owner
        self.is_provisional = False  # nobody chose its root, so it may be named again
        self.is_helper = False  # it is a function in a module's form, and part of its caller
        self.is_loaded = False  # its module has taken a state_dict
        self.layers: dict[Any, Any] = {}  # by their site's recipe or rules
        self.keys: dict[Any, Any] = {}  # what stands for those with state in a compiled graph
        self.in_proj: Scope | None = None  # nn.MultiheadAttention has no module for it
        self.on_output: Callable[[Any], None] | None = None

        every_scope.add(self)
        if owner is not None:
            self._follow(owner)

    def _follow(self, owner: type) -> None:
        if issubclass(owner, sys.modules["torch"].nn.MultiheadAttention):
            self.in_proj = Scope(join(self.path or "", "in_proj"), join(self.full_path, "in_proj"))

        definer = next(kind for kind in owner.__mro__ if "forward" in vars(kind))
        if definer.__module__.partition(".")[0] not in ("torch", "fp8swap"):
            track(definer)

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies and pickles keep the path, and resolve their layers again."""
        place = self.path, self.full_path, self.owner
        return Scope, place, {"is_provisional": self.is_provisional, "is_loaded": self.is_loaded}


class _Running(threading.local):
    scope: Scope | None = None


class _Options:
    tracks_compiled = False  # only rules need it, and it costs the compiler guards
    has_overlay = False  # the worker switches every site, those of installed packages too


every_scope: weakref.WeakSet[Scope] = weakref.WeakSet()
running, options = _Running(), _Options()
UNBOUND, OUTSIDE = Scope(), Scope("")
_tracked: weakref.WeakSet[type] = weakref.WeakSet()


def join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def track(owner: type) -> None:
    """Makes the `forward` that this class defines enter the scope of the module that calls it."""
    forward = vars(owner).get("forward")
    if not ENABLED or owner in _tracked or not isinstance(forward, types.FunctionType):
        return

    torch = sys.modules["torch"]
    is_compiling, state, settings, name = torch.compiler.is_compiling, running, options, SCOPE
    can_trace = torch.__version__ >= "2.6"  # a thread's own variables

    def tracked(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        is_traced = is_compiling()
        if is_traced and not (can_trace and settings.tracks_compiled):
            return forward(self, *args, **kwargs)

        outer, scope = state.scope, getattr(self, name, None)
        state.scope = outer if scope is None or (scope.is_helper and outer) else scope
        try:
            result = forward(self, *args, **kwargs)
        finally:
            state.scope = outer

        if not is_traced and scope is not None and scope.on_output is not None:
            scope.on_output(result)
        return result

    # torch.compile keeps its graphs by code object, and TorchScript looks names up in the globals.
    code, cells = tracked.__code__.replace(), tracked.__closure__
    wrapper = types.FunctionType(code, forward.__globals__, closure=cells)
    owner.forward = functools.update_wrapper(wrapper, forward)  # type: ignore[attr-defined]
    _tracked.add(owner)


def repin_forward(module: nn.Module) -> None:
    """Hooks such as accelerate's keep the bound `forward` of their time. This renews it."""
    for name, value in list(vars(module).items()):
        is_method = isinstance(value, types.MethodType) and value.__self__ is module
        if is_method and any(_is_forward_of(kind, value) for kind in type(module).__mro__):
            vars(module)[name] = types.MethodType(type(module).forward, module)


def _is_forward_of(kind: type, method: types.MethodType) -> bool:
    forward = vars(kind).get("forward")
    return method.__func__ in (forward, getattr(forward, "__wrapped__", None))


def _give_scope(module: nn.Module, path: str, full_path: str) -> Scope:
    scope = vars(module)[SCOPE] = Scope(path, full_path, type(module))
    repin_forward(module)
    if _IS_LOADED in vars(module):
        mark_loaded(module)
    return scope


def mark_loaded(module: nn.Module) -> None:
    """Its delayed scales then start from the tensors at hand, and not from 1."""
    vars(module)[_IS_LOADED] = True
    own = vars(module).get(SCOPE)
    for scope in filter(None, [own, own and own.in_proj]):
        scope.is_loaded = True
        for layer in scope.layers.values():
            if layer.state is not None:
                layer.state.resumes = True


def scope_of(module: nn.Module) -> Scope:
    state = vars(module)
    if SCOPE not in state and _PICKLED_PATH in state:
        for part in module.modules():
            if (path := vars(part).pop(_PICKLED_PATH, None)) is not None:
                _give_scope(part, path, path)
    return state.get(SCOPE, UNBOUND)


def _is_wrapping(parent: nn.Module, name: str) -> bool:
    origin = type(parent).__module__
    is_container = origin == "torch.nn.modules.container" or origin == "torch.nn.modules.module"
    return not is_container and name in _WRAPPED_IN.get(origin.partition(".")[0], ())


def name_modules(model: nn.Module, is_provisional: bool = False) -> None:
    """A provisional naming leaves the paths that the user gave."""
    sys.modules["torch"].serialization.add_safe_globals([Scope])  # for `weights_only` loading
    seen, pending = set[int](), [(model, "", "")]
    while pending:
        module, path, full_path = pending.pop()
        if id(module) in seen:
            continue
        seen.add(id(module))

        scope = scope_of(module)
        if is_provisional and scope.path is not None and not scope.is_provisional:
            path, full_path = scope.path, scope.full_path
        else:
            if (scope.path, scope.full_path) != (path, full_path):
                scope = _give_scope(module, path, full_path)
            scope.is_provisional = is_provisional

        for name, child in reversed(list(module.named_children())):
            inner = path if _is_wrapping(module, name) else join(path, name)
            pending.append((child, inner, join(full_path, name)))


def bind(model: Model) -> Model:
    """Makes module paths start at `model`, and not at the outermost module that holds it."""
    name_modules(model)
    options.tracks_compiled = True
    return model


def running_modules() -> Iterator[nn.Module]:
    """Those that are being called on this thread, the innermost first. It walks the stack.

    A direct call of `forward` counts too, so one may come twice.
    """
    base = sys.modules["torch"].nn.Module
    frame: types.FrameType | None = sys._getframe()
    while frame is not None:
        code = frame.f_code
        if code is base._call_impl.__code__ or (code.co_name == "forward" and code.co_argcount):
            first = frame.f_locals.get(code.co_varnames[0])
            if issubclass(type(first), base):
                yield first  # type: ignore[misc]
        frame = frame.f_back


def innermost_scope(module: nn.Module | None) -> Scope:
    modules = [*([] if module is None else [module]), *running_modules()]
    scopes = (scope_of(vars(each)["_modules"].get("_orig_mod", each)) for each in modules)
    named = [scope for scope in scopes if scope.path is not None]
    return min(named, key=lambda scope: scope.is_helper, default=UNBOUND if modules else OUTSIDE)
