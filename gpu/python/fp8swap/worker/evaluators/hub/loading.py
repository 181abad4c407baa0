"""Makes the evaluator for `--hf`. Its libraries are imported only here, when it is asked for."""

import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from ...faults import Refusal

if TYPE_CHECKING:
    from .built_in import BuiltIn
    from .tasks.task import Pause

_PACKAGES = {
    "PIL": "pillow",
    "lm_eval": "lm-eval",
    "charset_normalizer": "charset-normalizer",
    "compressed_tensors": "compressed-tensors",
}


def load(options: dict[str, Any], without_emulation: "Pause" = nullcontext) -> "BuiltIn":
    try:
        import transformers  # noqa: F401  # the first to be named, where several are missing

        from .built_in import build

        return build(options, without_emulation)
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        package = _PACKAGES.get(module, module)
        raise Refusal(
            f"--hf needs {package} for this. Install it: {sys.executable} -m pip install {package}"
        ) from None
