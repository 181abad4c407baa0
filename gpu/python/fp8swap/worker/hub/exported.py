"""Loads a checkpoint that `fp8swap export` wrote, as its users would: by compressed-tensors."""

import os
from typing import Any

import torch

from ..._evaluation.refusal import Refusal
from .pretrained import Pretrained
from .tasks.choosing import Kind

# Of the experts' weights, by format and strategy. transformers misreads or drops any others.
_READABLE_EXPERTS = {
    ("float-quantized", "channel"),
    ("float-quantized", "tensor"),
    ("mxfp4-pack-quantized", "group"),
    ("pack-quantized", "group"),
}


def _check_experts(quantization: dict[str, Any]) -> None:
    kinds = {
        (group["format"], group["weights"]["strategy"])
        for group in quantization["config_groups"].values()
        if any(target.startswith("re:") for target in group["targets"])
    }
    if not kinds <= _READABLE_EXPERTS or len({format for format, _ in kinds}) > 1:
        raise Refusal(
            "transformers can load experts only if all are in fp8-dynamic or fp8-static, all in "
            "mxfp4, or all in w4a16. Try the checkpoint in your serving engine."
        )


class Exported(Pretrained):
    def __init__(self, options: dict[str, Any]) -> None:
        import compressed_tensors  # noqa: F401  # so that its absence is named

        super().__init__(options | {"model": os.fsdecode(options["exported"].encode("latin-1"))})
        _check_experts(self.config.quantization_config)
        self.config.quantization_config["dequantize"] = True

    def model(self, kind: Kind, processor: Any, device: str) -> tuple[Any, list[str]]:
        """Some formats, and renamed tensors, come in 16 bits whatever dtype was asked for."""
        model, notes = super().model(kind, processor, device)
        dtype = getattr(torch, self._dtype, torch.float32 if device == "cpu" else model.dtype)
        for parameter in model.parameters():
            if parameter.dtype in (torch.bfloat16, torch.float16):
                parameter.data = parameter.data.to(dtype)
        return model, notes
