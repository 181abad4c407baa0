"""A recipe as libfp8emu has parsed it."""

import functools
import weakref
from ctypes import byref, c_void_p

from . import native
from .native import Description, Role, check, library

_ROLES = range(len(Role.NAMES))


class Recipe:
    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(f"A recipe is a string such as 'e4m3', not {text!r}.")

        emu = library()
        self.handle = c_void_p()
        check(emu.fp8emu_recipe_parse(byref(self.handle), text.encode()), ValueError)
        weakref.finalize(self, emu.fp8emu_recipe_free, self.handle).atexit = False

        self.text = text
        self._settings: dict[tuple[str, int], str] = {}

        described = [Description() for _ in _ROLES]
        for role, cast in enumerate(described):
            emu.fp8emu_recipe_describe(byref(cast), self.handle, role)
        weight = described[Role.FACTOR_B]

        # As plain numbers, which `torch.compile` can read.
        self._blocks: list[int] = [cast.block for cast in described]
        self._block_rows: list[int] = [cast.block_rows for cast in described]
        self._block_columns: list[int] = [cast.block_columns for cast in described]
        self._scales: list[int] = [cast.scale for cast in described]

        # By role. A tensor is cast if it is rounded, rotated or both.
        self.casts = [bool(emu.fp8emu_recipe_casts(self.handle, role)) for role in _ROLES]
        self.rotates = [bool(emu.fp8emu_recipe_rotates(self.handle, role)) for role in _ROLES]
        self.rounds = [cast.format.bits > 0 for cast in described]
        self.accumulator = self.get("accum")
        self.uses_tensor_cores: bool = weight.sums == native.SUMS_NATIVE

        # The backward products that have a recipe of their own, by the role of their other factor.
        self.backward: dict[int, Recipe] = {
            role: parse(own.decode())
            for product, role in enumerate((Role.FACTOR_B, Role.FACTOR_A))
            if (own := emu.fp8emu_recipe_backward(self.handle, product))
        }
        products = [self.backward.get(role, self) for role in (Role.FACTOR_A, Role.FACTOR_B)]
        self.rounds_gradient: bool = any(each.rounds[Role.GRADIENT] for each in products)
        self.is_off: bool = not any(any(each.casts) for each in (self, *products))
        self.is_noisy = native.ROUND_STOCHASTIC in [c.rounding for c in described if c.format.bits]
        self.seed = int(self.get("seed"))
        self.canonical: str = emu.fp8emu_recipe_text(self.handle).decode()

        self.amax_sources = [self.get("amax", role) for role in _ROLES]
        self.fit = self.get("fit", Role.FACTOR_B)
        self.smooth: float | None = weight.smooth if weight.smooth >= 0 else None
        self.smooths_all: bool = weight.smooths_all
        self.fits_to_inputs: bool = weight.fit >= native.FIT_GPTQ
        is_recovered = self.fits_to_inputs or (self.smooth is not None and not self.is_off)
        self.needs_values = "static" in self.amax_sources or is_recovered  # from calibration
        self.has_state = "delayed" in self.amax_sources or self.needs_values

    def get(self, setting: str, role: int = Role.FACTOR_A) -> str:
        if (setting, role) not in self._settings:
            found = library().fp8emu_recipe_get(self.handle, role, setting.encode())
            self._settings[setting, role] = found.decode()
        return self._settings[setting, role]

    def globs(self, setting: str) -> list[str]:
        """Those of "skip" or "only", which older patches have in their recipes."""
        return [glob for glob in self.get(setting).split("|") if glob]

    @property
    def numerics(self) -> str:
        """Its text without those."""
        if not self.globs("skip") and not self.globs("only"):
            return self.text
        return str(library().fp8emu_recipe_numerics(self.handle).decode())

    def square_side(self, role: int) -> int:
        """N where the block is NxN, and otherwise 1."""
        return max(self._block_rows[role], 1)

    def block_width(self, role: int) -> int:
        """N where the block is 1xN or NxN, and otherwise 0."""
        return self._block_columns[role]

    def scales_stay_in_lines(self, role: int) -> bool:
        """Whether no scale is shared across the rows that run along the summed dimension."""
        is_whole = self.needs_tensor_amax(role) or self.is_by_head(role)
        return not is_whole and self.square_side(role) == 1

    def is_by_head(self, role: int) -> bool:
        return self._blocks[role] == native.BLOCK_HEAD

    def needs_tensor_amax(self, role: int) -> bool:
        return self._blocks[role] == native.BLOCK_TENSOR or self._scales[role] == native.SCALE_E4M3


parse = functools.lru_cache(maxsize=1024)(Recipe)
