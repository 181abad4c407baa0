"""Python imports this as it starts, from PYTHONPATH. Any other of that name is still imported."""

import importlib
import os
import sys

sys.path.remove(os.path.dirname(__file__))
if sys.hexversion >= 0x030A0000:
    importlib.import_module("fp8swap.worker.evaluators.command.child").start()

_this = sys.modules.pop(__name__)
try:
    importlib.import_module(__name__)
except ImportError:
    sys.modules[__name__] = _this
