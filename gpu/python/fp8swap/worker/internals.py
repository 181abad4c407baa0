"""The private names of PyTorch and Hugging Face that the worker uses.

Each is looked up at its first use, so a release that drops one costs only the work that needs it.
"""

import contextlib
import functools
import importlib
import pkgutil
import sys
from collections.abc import Callable, Iterator
from typing import Any

from .faults import Refusal

COMPILER = "torch._dynamo"
CONVOLUTION_METHOD = "_conv_forward"
MISSING_FILE_IS_NONE: dict[str, Any] = {"_raise_exceptions_for_missing_entries": False}

NAMES = {
    "call_module": "torch.nn:Module._call_impl",
    "compiler_config": f"{COMPILER}:config",
    "current_autograd_node": "torch:_C._current_autograd_node",
    "current_graph_task_id": "torch:_C._current_graph_task_id",
    "disable_compiler": "torch:_disable_dynamo",
    "DisableTorchDispatch": "torch:_C._DisableTorchDispatch",
    "dispatch_mode": "torch:_C._get_dispatch_mode",
    "dispatch_modes": "torch.utils._python_dispatch:_get_current_dispatch_mode_stack",
    "FAKE_MODE": "torch:_C._TorchDispatchModeKey.FAKE",
    "frame_compiler": f"{COMPILER}:convert_frame",
    "has_kernel": "torch:_C._dispatch_has_kernel",
    "has_kernel_for": "torch:_C._dispatch_has_kernel_for_dispatch_key",
    "has_storage": "torch:_C._has_storage",
    "HigherOrderOperator": "torch._ops:HigherOrderOperator",
    "is_functorch_wrapped": "torch:_C._functorch.is_functorch_wrapped_tensor",
    "is_in_bad_fork": "torch:cuda._is_in_bad_fork",
    "next_sequence_number": "torch:autograd._get_sequence_nr",
    "pop_dispatch_mode": "torch.utils._python_dispatch:_pop_mode",
    "push_dispatch_mode": "torch.utils._python_dispatch:_push_mode",
    "set_grad_enabled": "torch:_C._set_grad_enabled",
    "TorchDispatchMode": "torch.utils._python_dispatch:TorchDispatchMode",
    "tracing_state": "torch:_C._get_tracing_state",
    "tree_leaves": "torch.utils._pytree:tree_leaves",
    "tree_map_only": "torch.utils._pytree:tree_map_only",
}


def _missing(package: str, name: str) -> Refusal:
    version = getattr(sys.modules.get(package), "__version__", "")
    return Refusal(
        f"fp8swap needs {name}, a private name that {package} {version} does not have. "
        f"Upgrade fp8swap, or use an older {package}."
    )


def __getattr__(name: str) -> Any:
    if name not in NAMES:
        raise AttributeError(name)
    try:
        return globals().setdefault(name, pkgutil.resolve_name(NAMES[name]))
    except (ImportError, AttributeError):
        raise _missing("torch", NAMES[name].replace(":", ".")) from None


def _member(package: str, name: str) -> Callable[[Any], Any]:
    def read(owner: Any) -> Any:
        try:
            return getattr(owner, name)
        except AttributeError:
            raise _missing(package, f"{type(owner).__name__}.{name}") from None

    return read


block_class_names = _member("transformers", "_no_split_modules")
own_parameters = _member("torch", "_parameters")
sequence_number_of = _member("torch", "_sequence_nr")
unsaved_buffer_names = _member("torch", "_non_persistent_buffers_set")
version_of = _member("torch", "_version")


def has_compiled() -> bool:
    """Since the compiler was last reset."""
    return COMPILER in sys.modules and __getattr__("frame_compiler").FRAME_COUNTER > 0


def base_of(view: Any) -> Any:
    """The tensor that it is a view of, or else itself."""
    return view if view._base is None else view._base


def tensor_loader() -> tuple[Any, str]:
    """The owner and the name of the function by which transformers reads each tensor."""
    name = "_materialize_copy"
    with contextlib.suppress(ImportError):
        if hasattr(owner := importlib.import_module("transformers.core_model_loading"), name):
            return owner, name
    raise _missing("transformers", name)


def private_op(name: str) -> Any:
    """To know it when it runs. None where this release has no such op, which then never runs."""
    return getattr(sys.modules["torch"].ops.aten, name, None)


def offloaded_weights(module: Any) -> Any:
    """By name, where a device map has moved them off the GPU. Otherwise None."""
    return getattr(getattr(module, "_hf_hook", None), "weights_map", None)


def keep_experts_code(model: Any) -> None:
    """On a GPU, transformers would decode with other code for the experts, at no selected site."""
    model._optimize_model_for_decode = contextlib.nullcontext


def place_of(name: str) -> tuple[Any, str]:
    """The owner of one of NAMES and its name there, to replace it. The original stays here."""
    __getattr__(name)
    path, _, member = NAMES[name].rpartition(".")
    return pkgutil.resolve_name(path), member


@contextlib.contextmanager
def wrapping_calls(module: Any, wrapper: Callable[..., Any]) -> Iterator[None]:
    """`wrapper` is handed the module's own call, with its hooks, and then the arguments."""
    vars(module)["_call_impl"] = functools.partial(wrapper, _member("torch", "_call_impl")(module))
    try:
        yield
    finally:
        del vars(module)["_call_impl"]
