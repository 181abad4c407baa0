"""The ctypes declarations of libfp8emu, against what a C compiler makes of its headers."""

import ctypes
import subprocess

import pytest

import fp8swap
from fp8swap._emu import native

STRUCTURES = {
    native.Format: "fp8emu_format",
    native.Description: "fp8emu_description",
    native.TensorLayout: "fp8emu_tensor",
    native.Extras: "fp8emu_extras",
    native.Counts: "fp8emu_statistics",
    native.Factor: "fp8emu_factor",
    native.Product: "fp8emu_product",
    native.Scores: "fp8emu_scores",
    native.TensorCast: "fp8emu_tc",
}
IN_GRID = {"exponent_bits", "mantissa_bits", "bias", "specials"}
CONSTANTS = ["CPU", "MAX_RANK", "BINS", "FIRST_BIN_EXPONENT", "TC_FIELDS", "TC_TEXT_SIZE"]
CONSTANTS += ["BLOCK_TENSOR", "BLOCK_HEAD", "SCALE_E4M3", "ROUND_STOCHASTIC", "SUMS_NATIVE"]

PRELUDE = """\
#include <fp8emu/tensorcast.h>
#define IS_FLOAT(x) _Generic((x), float: 1, double: 1, default: 0)
"""


def facts_of(structure, name):
    """C expressions that are true if the two are laid out alike."""
    yield f"sizeof(struct {name}) == {ctypes.sizeof(structure)}"
    for field, kind in structure._fields_:
        member = f"grid.{field}" if field in IN_GRID else field
        value, place = f"((struct {name} *)0)->{member}", getattr(structure, field)
        yield f"offsetof(struct {name}, {member}) == {place.offset}"
        yield f"sizeof({value}) == {place.size}"
        yield f"IS_FLOAT({value}) == {int(kind in (ctypes.c_float, ctypes.c_double))}"


def complaints(facts):
    source = PRELUDE + "".join(f'_Static_assert({fact}, "{fact}");\n' for fact in facts)
    command = ["cc", "-fsyntax-only", f"-I{fp8swap.include_folder()}", "-xc", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True).stderr


def test_every_structure_is_laid_out_as_in_c():
    declared = [x for x in ctypes.Structure.__subclasses__() if x.__module__ == native.__name__]
    assert set(declared) == STRUCTURES.keys()
    assert complaints(fact for pair in STRUCTURES.items() for fact in facts_of(*pair)) == ""


def test_every_constant_has_its_value_in_c():
    values = {name: getattr(native, name) for name in CONSTANTS}
    for names in (native.Role, native.Operation):
        values |= {name: value for name, value in vars(names).items() if type(value) is int}
    values = {name: value for name, value in values.items() if name.isupper()}
    assert complaints(f"FP8EMU_{name} == {value}" for name, value in values.items()) == ""


@pytest.mark.parametrize(
    "change", [lambda fields: fields[:-1], lambda fields: [fields[1], fields[0], *fields[2:]]]
)
def test_a_structure_that_differs_is_found(change):
    wrong = type("Wrong", (ctypes.Structure,), {"_fields_": change(native.Extras._fields_)})
    assert "fp8emu_extras" in complaints(facts_of(wrong, "fp8emu_extras"))
