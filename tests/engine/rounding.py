"""How vLLM's kernels round inputs and decode weights, in its own Python where it has any."""

import torch
from vllm.model_executor.layers.quantization.utils import mxfp8_utils, quant_utils
from vllm.model_executor.layers.quantization.utils import nvfp4_emulation_utils as nvfp4
from vllm.scalar_type import scalar_types

E4M3 = torch.float8_e4m3fn


def through_e4m3(x, scale):
    return ((x.float() / scale).clamp(-448, 448).to(E4M3).float() * scale).to(x.dtype)


def fp8_dynamic(x, run=None):
    """Runs have power-of-two scales, as under DeepGEMM."""
    runs = x.float().unflatten(-1, (-1, run or x.shape[-1]))
    scale = (runs.abs().amax(-1, keepdim=True) / 448).clamp(min=1 / (448 * 512))
    scale = scale.log2().ceil().exp2() if run else scale
    return through_e4m3(runs, scale).flatten(-2).to(x.dtype)


def int8_dynamic(x):
    scale = x.float().abs().amax(-1, keepdim=True).clamp(min=1e-30) / 127
    return ((x / scale).round().clamp(-127, 127) * scale).to(x.dtype)


def mxfp8_dynamic(x):
    return mxfp8_utils.dequant_mxfp8_to_bf16(
        *mxfp8_utils._mxfp8_e4m3_quantize_torch(x.contiguous())
    ).to(x.dtype)


def mxfp4_dynamic(x):
    """Quark's "even" rule, which vLLM's emulation asks for. This is ours, so it is no evidence."""
    runs = x.float().unflatten(-1, (-1, 32))
    top = runs.abs().amax(-1, keepdim=True).clamp(min=1e-30)
    scale = ((top.view(torch.int32) + (1 << 21)) & (0x1FF << 23)).view(torch.float32) / 4
    return (nvfp4.cast_to_fp4((runs / scale).clamp(-6, 6)) * scale).flatten(-2).to(x.dtype)


def by_blocks(weight, scale):
    scale = scale.repeat_interleave(128, -2).repeat_interleave(128, -1)
    return weight.float() * scale[..., : weight.shape[-2], : weight.shape[-1]]


def from_int4(packed, scale):
    codes = quant_utils.unpack_quantized_values_into_int32(packed, scalar_types.uint4b8, 1) - 8
    return codes * scale.float().repeat_interleave(codes.shape[1] // scale.shape[1], 1)
