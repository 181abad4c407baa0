"""libfp8emu, through ctypes. The names follow fp8emu.h."""

import ctypes
import functools
import importlib.util
import os
from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any

from .locate import built_file

CPU = -1
MAX_RANK = 8
BINS = 64
FIRST_BIN_EXPONENT = -40
TC_FIELDS = 13
TC_TEXT_SIZE = 256
BLOCK_TENSOR, BLOCK_HEAD = 0, 3
SCALE_E4M3 = 4
ROUND_STOCHASTIC = 6
FIT_GPTQ = 2
SUMS_NATIVE = 2


class Role:
    """enum fp8emu_role, as the plain ints that a `torch.library` op can take."""

    FACTOR_A, FACTOR_B, ADDEND_A, ADDEND_B, QUERY, KEY, VALUE, PROBABILITY = range(8)
    GRADIENT, OUTPUT_GRADIENT, SCORE_GRADIENT = range(8, 11)
    NAMES = ("a", "b", "a", "b", "q", "k", "v", "p", "grad", "do", "ds")


class Operation:
    QUANTIZE, OPERAND, ENCODE, DECODE, ROTATE, ROTATE_BACK = range(6)


def _fields(*groups: tuple[Any, str]) -> list[tuple[str, Any]]:
    return [(name, kind) for kind, names in groups for name in names.split()]


class Format(Structure):
    _fields_ = _fields(
        (c_char_p, "name help"),
        (c_int, "exponent_bits mantissa_bits bias specials bits code_size"),
        (c_float, "max least_normal least_subnormal"),
    )


class Description(Structure):
    _fields_ = _fields(
        (Format, "format"),
        (c_int, "block block_rows block_columns scale rounding amax fit sums"),
        (c_bool, "sums_fast smooths_all"),
        (c_double, "smooth"),
    )


class TensorLayout(Structure):
    _fields_ = _fields(
        (c_int, "dtype device rank axis"),
        (POINTER(c_int64), "shape input_strides output_strides"),
        (c_bool, "from_f32 packed"),
    )


class Extras(Structure):
    _fields_ = _fields(
        (c_void_p, "scales statistics amax draw_offset"), (c_uint64, "draw first_index")
    )


class Counts(Structure):
    """struct fp8emu_statistics"""

    _fields_ = _fields(
        (c_uint64, "count clipped flushed masked nonfinite"),
        (c_double, "squared_values squared_error"),
        (c_float, "amax unused"),
        (c_uint64 * BINS, "exponents"),
    )


class Factor(Structure):
    _fields_ = _fields((c_int, "role"), (c_void_p, "codes scales"), (c_int64, "batches lines"))


class Product(Structure):
    _fields_ = _fields(
        (c_int, "device"), (c_int64, "batches depth"), (Factor, "a b"), (c_void_p, "output")
    )


class Scores(Structure):
    _fields_ = _fields(
        (c_int, "device"), (c_int64, "rows width"), (c_void_p, "values peaks totals")
    )


class TensorCast(Structure):
    """struct fp8emu_tc"""

    _fields_ = _fields((c_int * 2, "block"), (c_int * TC_FIELDS, "choices"))


_SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "error": (c_char_p, []),
    "format_at": (c_bool, [POINTER(Format), c_int]),
    "format_find": (c_int, [POINTER(Format), c_char_p]),
    "recipe_parse": (c_int, [POINTER(c_void_p), c_char_p]),
    "recipe_free": (None, [c_void_p]),
    "recipe_casts": (c_bool, [c_void_p, c_int]),
    "recipe_rotates": (c_bool, [c_void_p, c_int]),
    "recipe_accumulates": (c_bool, [c_void_p, c_int, c_int]),
    "recipe_text": (c_char_p, [c_void_p]),
    "recipe_numerics": (c_char_p, [c_void_p]),
    "recipe_backward": (c_char_p, [c_void_p, c_int]),
    "recipe_describe": (None, [POINTER(Description), c_void_p, c_int]),
    "recipe_get": (c_char_p, [c_void_p, c_int, c_char_p]),
    "tc_clear": (None, [POINTER(TensorCast)]),
    "tc_key": (c_char_p, [c_int]),
    "tc_key_of": (c_char_p, [c_char_p]),
    "tc_set": (c_int, [POINTER(TensorCast), c_char_p, c_char_p]),
    "tc_word": (c_char_p, [c_int, c_int, c_bool]),
    "tc_code": (c_bool, [POINTER(c_uint64), POINTER(TensorCast)]),
    "tc_shortcut": (c_bool, [c_char_p, POINTER(TensorCast)]),
    "tc_recipe": (None, [c_char_p, POINTER(TensorCast)]),
    "tc_from_recipe": (c_bool, [POINTER(TensorCast), c_void_p]),
    "cast_new": (c_int, [POINTER(c_void_p), c_void_p, c_int, c_int, POINTER(TensorLayout)]),
    "cast_free": (None, [c_void_p]),
    "cast_scratch": (c_size_t, [c_void_p]),
    "cast_scales": (c_int64, [c_void_p, c_int]),
    "cast_run": (c_int, [c_void_p] * 6),
    "pair_new": (c_int, [POINTER(c_void_p), *[c_void_p] * 4]),
    "pair_free": (None, [c_void_p]),
    "pair_scratch": (c_size_t, [c_void_p]),
    "pair_run": (c_int, [c_void_p] * 7),
    "cast_compile": (c_int, [c_void_p, c_int]),
    "multiply": (c_int, [c_void_p, POINTER(Product), c_void_p]),
    "exponentiate": (c_int, [POINTER(Scores), c_float, c_void_p]),
    "products_compile": (c_int, [c_int]),
    "set_threads": (None, [c_int]),
    "cpu_path": (c_char_p, []),
    "set_cpu_path": (c_int, [c_char_p]),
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
    if (path := os.environ.get("FP8SWAP_CPU")) and loaded.fp8emu_set_cpu_path(path.encode()) < 0:
        raise RuntimeError(f"FP8SWAP_CPU: {loaded.fp8emu_error().decode(errors='replace')}")
    return loaded


def check(status: int, kind: type[Exception] = RuntimeError) -> None:
    if status < 0:
        raise kind(library().fp8emu_error().decode(errors="replace"))
