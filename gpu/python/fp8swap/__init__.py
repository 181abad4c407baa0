"""FP8 emulation for PyTorch: the operations that code patched by fp8swap calls.

Importing this package does not import PyTorch, so a patch never changes the order of a program's
imports. `FP8SWAP=off` in the environment, read once at import, turns all emulation off.
"""

from ._neural_coder import enable
from ._ops import add, iadd, imatmul, matmul, quantize, swap, target
from ._progress import progress

__all__ = ["add", "enable", "iadd", "imatmul", "matmul", "progress", "quantize", "swap", "target"]
__version__ = "0.1.0"
