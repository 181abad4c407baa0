"""FP8 emulation for PyTorch: the operations that code patched by fp8swap calls.

Importing this package does not import PyTorch, so a patch never changes the order of a program's
imports. `FP8SWAP=off` in the environment, read once at import, turns all emulation off.
"""

from ._compat.neural_coder import enable
from ._deploy import apply, freeze
from ._emu.formats import Format, finfo, formats
from ._emu.locate import include_folder
from ._emu.noise import rewind
from ._emu.statistics import Statistics
from ._evaluation.next_tokens import NextTokens
from ._evaluation.progress import progress
from ._evaluation.samples import Samples
from ._installed.swapping import Site, swap_installed
from ._ops.fusion.ops import fuse_adds, fuse_layers, fuse_linears, fuse_matmuls, fuse_scale
from ._ops.procedures import decode, encode, hadamard, quantize
from ._runtime.rules import Rule, Rules
from ._runtime.scopes import bind
from ._spellings import add, iadd, imatmul, matmul, swap, target

__all__ = [
    "Format",
    "NextTokens",
    "Rule",
    "Rules",
    "Samples",
    "Site",
    "Statistics",
    "add",
    "apply",
    "bind",
    "decode",
    "enable",
    "encode",
    "finfo",
    "formats",
    "freeze",
    "fuse_adds",
    "fuse_layers",
    "fuse_linears",
    "fuse_matmuls",
    "fuse_scale",
    "hadamard",
    "iadd",
    "imatmul",
    "include_folder",
    "matmul",
    "progress",
    "quantize",
    "rewind",
    "swap",
    "swap_installed",
    "target",
]
__version__ = "0.1.0"
