"""FP8 emulation for PyTorch: the operations that code patched by fp8swap calls.

Importing this package does not import PyTorch, so a patch never changes the order of a program's
imports. `FP8SWAP=off` in the environment, read once at import, turns all emulation off.
"""

from ._formats import Format, finfo, formats
from ._fusion.ops import fuse_adds, fuse_layers, fuse_linears, fuse_matmuls, fuse_scale
from ._locate import include_folder
from ._neural_coder import enable
from ._noise import rewind
from ._ops import add, iadd, imatmul, matmul, swap, target
from ._paths import bind
from ._procedures import decode, encode, hadamard, quantize
from ._progress import progress
from ._samples import Samples
from ._statistics import Statistics

__all__ = [
    "Format",
    "Samples",
    "Statistics",
    "add",
    "bind",
    "decode",
    "enable",
    "encode",
    "finfo",
    "formats",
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
    "target",
]
__version__ = "0.1.0"
