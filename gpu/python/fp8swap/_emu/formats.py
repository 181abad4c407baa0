"""The properties of number formats. Needs no PyTorch."""

from ctypes import byref
from dataclasses import dataclass

from . import native

_ALL_FINITE, _NAN_ONLY, _FNUZ, _IEEE, _SYMMETRIC = range(5)


@dataclass(frozen=True)
class Format:
    name: str
    bits: int
    exponent_bits: int
    mantissa_bits: int
    bias: int
    max: float
    least_normal: float
    least_subnormal: float
    has_infinity: bool
    has_nan: bool
    has_negative_zero: bool
    is_symmetric: bool = True

    @property
    def is_integer(self) -> bool:
        return self.exponent_bits == 0

    @property
    def min(self) -> float:
        """The most negative finite value."""
        return -self.max - (not self.is_symmetric)

    @property
    def eps(self) -> float:
        """The distance from 1 to the next value."""
        return 1.0 if self.is_integer else 2.0**-self.mantissa_bits

    @property
    def emin(self) -> int:
        """The exponent of the least normal."""
        return 0 if self.is_integer else 1 - self.bias

    @property
    def emax(self) -> int:
        """The exponent of the max."""
        return int(self.max).bit_length() - 1

    @property
    def midmax(self) -> float:
        """Half way from the max to the next power of two."""
        return (self.max + 2.0 ** (self.emax + 1)) / 2


def _convert(found: native.Format) -> Format:
    return Format(
        found.name.decode(),
        found.bits,
        found.exponent_bits,
        found.mantissa_bits,
        found.bias,
        found.max,
        found.least_normal,
        found.least_subnormal,
        has_infinity=found.specials == _IEEE,
        has_nan=found.specials not in (_ALL_FINITE, _SYMMETRIC),
        has_negative_zero=found.specials != _FNUZ and found.exponent_bits > 0,
        is_symmetric=found.exponent_bits > 0 or found.specials == _SYMMETRIC,
    )


def finfo(name: object) -> Format:
    """The format with this name or alias, or of a dtype such as `torch.float8_e4m3fn`."""
    found, word = native.Format(), str(name).strip().lower().removeprefix("torch.")
    native.check(native.library().fp8emu_format_find(byref(found), word.encode()), ValueError)
    return _convert(found)


def formats() -> list[Format]:
    """Every format that a recipe can name."""
    found, every = native.Format(), list[Format]()
    while native.library().fp8emu_format_at(byref(found), len(every)):
        every.append(_convert(found))
    return every
