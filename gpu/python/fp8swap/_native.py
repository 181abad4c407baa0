"""libfp8emu, through ctypes. The names follow fp8emu.h."""

import ctypes
import functools
import importlib.util
import weakref
from collections.abc import Sequence
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from ._locate import built_file

CPU = -1
MAX_RANK = 8


class Role:
    """enum fp8emu_role, as the plain ints that a `torch.library` op can take."""

    FACTOR_A, FACTOR_B, ADDEND_A, ADDEND_B, QUERY, KEY, VALUE, PROBABILITY = range(8)


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("dtype", c_int),
        ("device", c_int),
        ("rank", c_int),
        ("axis", c_int),
        ("shape", POINTER(c_int64)),
        ("input_strides", POINTER(c_int64)),
        ("output_strides", POINTER(c_int64)),
    )


_SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "error": (c_char_p, []),
    "recipe_parse": (c_int, [POINTER(c_void_p), c_char_p]),
    "recipe_free": (None, [c_void_p]),
    "recipe_casts": (c_bool, [c_void_p, c_int]),
    "cast_new": (c_int, [POINTER(c_void_p), c_void_p, c_int, POINTER(_Tensor)]),
    "cast_free": (None, [c_void_p]),
    "cast_scratch": (c_size_t, [c_void_p]),
    "cast_run": (c_int, [c_void_p] * 5),
    "cast_compile": (c_int, [c_void_p, c_int]),
    "set_threads": (None, [c_int]),
    "set_nvrtc_folder": (None, [c_char_p]),
    "nvrtc_version": (c_int, []),
}


def _wheel_nvrtc_folder() -> Path | None:
    spec = importlib.util.find_spec("nvidia")
    for root in (spec.submodule_search_locations or []) if spec else []:
        for found in sorted(Path(root).glob("*/lib/libnvrtc.so.*")):
            return found.parent
    return None


@functools.cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(built_file("libfp8emu.so")))
    for name, (result, arguments) in _SIGNATURES.items():
        function = getattr(loaded, f"fp8emu_{name}")
        function.restype, function.argtypes = result, arguments

    if folder := _wheel_nvrtc_folder():
        loaded.fp8emu_set_nvrtc_folder(bytes(folder))
    return loaded


def check(status: int, kind: type[Exception] = RuntimeError) -> None:
    if status < 0:
        raise kind(library().fp8emu_error().decode(errors="replace"))


class Recipe:
    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(f"A recipe is a string such as 'e4m3', not {text!r}.")

        self.handle = c_void_p()
        check(library().fp8emu_recipe_parse(byref(self.handle), text.encode()), ValueError)
        weakref.finalize(self, library().fp8emu_recipe_free, self.handle).atexit = False

    def casts(self, role: int) -> bool:
        return bool(library().fp8emu_recipe_casts(self.handle, role))


parse_recipe = functools.lru_cache(maxsize=256)(Recipe)


class Cast:
    """A cast planned for one shape. `layout` is the shape, input strides and output strides."""

    def __init__(
        self,
        recipe: Recipe,
        role: int,
        dtype: int,
        device: int,
        axis: int,
        layout: tuple[Sequence[int], Sequence[int], Sequence[int]],
    ) -> None:
        rank = len(layout[0])
        arrays = [(c_int64 * rank)(*numbers) for numbers in layout]
        tensor = _Tensor(dtype, device, rank, axis % max(rank, 1), *arrays)

        self.handle = c_void_p()
        check(library().fp8emu_cast_new(byref(self.handle), recipe.handle, role, byref(tensor)))
        weakref.finalize(self, library().fp8emu_cast_free, self.handle).atexit = False
        self.scratch: int = library().fp8emu_cast_scratch(self.handle)

    def run(self, source: int, destination: int, scratch: int = 0, stream: int = 0) -> None:
        check(library().fp8emu_cast_run(self.handle, source, destination, scratch, stream))

    def compile(self, architecture: int) -> None:
        check(library().fp8emu_cast_compile(self.handle, architecture))
