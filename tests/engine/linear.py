"""Linear kernels. fp8-dynamic, fp8-static and nvfp4 run on vLLM's own."""

import torch
import torch.nn.functional as F
from vllm import _custom_ops
from vllm.model_executor.kernels import linear as kernels
from vllm.model_executor.layers.quantization.utils import mxfp4_utils
from vllm.platforms import PlatformEnum
from vllm.scalar_type import scalar_types

from . import rounding


class Anywhere:
    @classmethod
    def is_supported(cls, *_):
        return True, None


class Block(Anywhere, kernels.BlockWiseTorchFp8LinearKernel):
    """With DeepGEMM's scales for the inputs, as on Hopper and Blackwell."""

    def process_weights_after_loading(self, layer):
        super().process_weights_after_loading(layer)
        self.quant_fp8.use_ue8m0 = True

    def apply_block_scaled_mm(self, A, B, As, Bs):
        return (A.float() * As.repeat_interleave(128, -1)[:, : A.shape[1]]) @ rounding.by_blocks(
            B, Bs
        ).T


class Int8(Anywhere, kernels.TritonInt8LinearKernel):
    def apply_weights(self, layer, x, bias=None):
        return F.linear(
            rounding.int8_dynamic(x), (layer.weight.T * layer.weight_scale).to(x.dtype), bias
        )


class Mxfp8(kernels.EmulationMxfp8LinearKernel):
    """vLLM's emulation does not round the inputs, as its kernels for Blackwell do."""

    @classmethod
    def executed_activation_key(cls, key):
        return key

    def apply_weights(self, layer, x, bias=None):
        return super().apply_weights(layer, rounding.mxfp8_dynamic(x), bias)


class Mxfp4(kernels.EmulationMxfp4LinearKernel):
    """vLLM's emulation needs amd-quark."""

    @classmethod
    def can_implement(cls, config):
        return True, None

    def process_weights_after_loading(self, layer):
        pass

    def apply_weights(self, layer, x, bias=None):
        weight = mxfp4_utils.dequantize_mxfp4_e8m0(layer.weight, layer.weight_scale, x.dtype)
        return F.linear(rounding.mxfp4_dynamic(x), weight, bias)


class Int4(Anywhere, kernels.MPLinearKernel):
    @classmethod
    def get_min_capability(cls):
        return 0

    @classmethod
    def can_implement(cls, config):
        return (
            config.weight_type == scalar_types.uint4b8 and not config.zero_points,
            "not symmetric int4",
        )

    def process_weights_after_loading(self, layer):
        pass

    def apply_weights(self, layer, x, bias=None):
        return F.linear(
            x, rounding.from_int4(*self._get_weight_params(layer)[:2]).to(x.dtype), bias
        )


def scaled_mm(a, b, scale_a, scale_b, bias=None, out_dtype=None):
    """PyTorch's own works on a CPU, but is slow."""
    return (a.float() @ b.float() * scale_a * scale_b + (0 if bias is None else bias)).to(out_dtype)


def scaled_fp8_quant(x, scale, **_):
    """For the parts of a fused weight that have different static scales."""
    return (x.float() / scale).clamp(-448, 448).to(rounding.E4M3), scale


def install():
    torch._scaled_mm, _custom_ops.scaled_fp8_quant = scaled_mm, scaled_fp8_quant

    # Or SiLU is fused with the rounding, in a compiled kernel.
    kernels.PerTensorTorchFp8LinearKernel.input_quant_key = lambda self: None
    for table, choices in [
        (
            kernels._POSSIBLE_FP8_KERNELS,
            [kernels.PerTensorTorchFp8LinearKernel, kernels.ChannelWiseTorchFp8LinearKernel],
        ),
        (kernels._POSSIBLE_FP8_BLOCK_KERNELS, [Block]),
        (kernels._POSSIBLE_INT8_KERNELS, [Int8]),
        (kernels._POSSIBLE_MXFP8_KERNELS, [Mxfp8]),
        (kernels._POSSIBLE_MXFP4_KERNELS, [Mxfp4]),
        (kernels._POSSIBLE_NVFP4_KERNELS, [kernels.EmulationNvFp4LinearKernel]),
        (kernels._POSSIBLE_KERNELS, [Int4]),
    ]:
        table[PlatformEnum.CPU] = choices
