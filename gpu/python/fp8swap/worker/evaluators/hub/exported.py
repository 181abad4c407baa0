"""Loads a checkpoint that `fp8swap export` wrote, as its users would: by compressed-tensors."""

import os
from typing import Any

import torch

from ...checkpoints.config import Config
from ...checkpoints.source import Source
from ...checkpoints.tensors import is_quantised
from ...faults import Refusal
from .pretrained import Pretrained
from .tasks.choosing import Kind

# Of the experts' weights, by format and block. transformers misreads or drops any others.
_READABLE_EXPERTS = {
    ("float-quantized", "row"),
    ("float-quantized", "tensor"),
    ("mxfp4-pack-quantized", "1x32"),
    ("pack-quantized", "1x128"),
}


def _check_experts(source: Source) -> None:
    config, stored = Config(source), source.tensors
    modules = {name.rpartition(".")[0] for name in stored.shapes if ".experts." in name}
    schemes = {config.scheme_of([each]) for each in modules if is_quantised(stored, each)}
    kinds = {(each.format, each.weights.block) for each in schemes}
    if not kinds <= _READABLE_EXPERTS or len({format for format, _ in kinds}) > 1:
        raise Refusal(
            "transformers can load experts only if all are in fp8-dynamic or fp8-static, all in "
            "mxfp4, or all in w4a16. Try the checkpoint in your serving engine."
        )


class Exported(Pretrained):
    def __init__(self, options: dict[str, Any]) -> None:
        import compressed_tensors  # noqa: F401  # so that its absence is named

        folder = os.fsdecode(options["exported"].encode("latin-1"))
        super().__init__(options | {"model": folder, "revision": None})
        _check_experts(self.source)

    def model(self, kind: Kind, processor: Any, device: str) -> tuple[Any, list[str]]:
        """Some formats, and renamed tensors, come in 16 bits whatever dtype was asked for."""
        model, notes = super().model(kind, processor, device)
        dtype = getattr(torch, self._dtype, torch.float32 if device == "cpu" else model.dtype)
        model.hf_quantizer.compressor.decompress_model(model)
        for parameter in model.parameters():
            if parameter.dtype in (torch.bfloat16, torch.float16):
                parameter.data = parameter.data.to(dtype)
        return model, notes
