"""Experts. vLLM creates, loads and routes; the products are ours."""

import importlib

import torch
import torch.nn.functional as F
from vllm import _custom_ops as ops
from vllm.model_executor.layers.fused_moe import RoutedExperts
from vllm.model_executor.layers.quantization.utils import mxfp4_utils, mxfp8_utils
from vllm.model_executor.layers.quantization.utils import nvfp4_emulation_utils as nvfp4

from . import rounding

LAYERS = "vllm.model_executor.layers."
MOE = LAYERS + "quantization.compressed_tensors.compressed_tensors_moe.compressed_tensors_moe_"


class NoKernel:
    is_monolithic = staticmethod(lambda: False)


def topk_softmax(weights, ids, _, logits, renormalize=False, *args, **more):
    top, chosen = logits.float().softmax(-1).topk(weights.shape[1])
    weights.copy_(top / top.sum(-1, keepdim=True) if renormalize else top)
    ids.copy_(chosen)


def expert_product(layer, part, expert, x):
    def get(name):
        return getattr(layer, f"{part}_{name}")

    kind = type(layer.quant_method).__name__
    weight = (get("weight_packed") if hasattr(layer, f"{part}_weight_packed") else get("weight"))[
        expert
    ]
    scale = None if "Unquantized" in kind else get("weight_scale")[expert]
    if "Nvfp4" in kind:
        x = nvfp4.ref_nvfp4_quant_dequant(x, get("input_global_scale").min().float(), 16)
        first = get("weight_global_scale")[expert].flatten()[0]  # vLLM uses the gate's for both
        weight = nvfp4.dequantize_to_dtype(weight, scale, 1 / first, x.dtype, swizzle=False)
    elif "Mxfp4" in kind:
        x, weight = (
            rounding.mxfp4_dynamic(x),
            mxfp4_utils.dequantize_mxfp4_e8m0(weight, scale, x.dtype),
        )
    elif "Mxfp8" in kind:
        x, weight = rounding.mxfp8_dynamic(x), mxfp8_utils.dequant_mxfp8_to_bf16(weight, scale)
    elif "WNA16" in kind:
        weight = rounding.from_int4(weight, scale)
    elif "Int8" in kind:
        x, weight = rounding.int8_dynamic(x), weight * scale
    elif "Fp8" in kind and layer.quant_method.block_quant:
        x, weight = rounding.fp8_dynamic(x, 128), rounding.by_blocks(weight, scale)
    elif "Fp8" in kind:
        static = get("input_scale")
        x, weight = (
            rounding.fp8_dynamic(x) if static is None else rounding.through_e4m3(x, static),
            weight.float() * scale,
        )
    bias = getattr(layer, f"{part}_bias", None)
    return F.linear(x, weight.to(x.dtype), None if bias is None else bias[expert])


def activate(x, activation):
    name = str(activation).lower()
    if "oai" in name:  # gpt-oss, whose gate and up alternate
        gate, up = x[:, ::2].clamp(max=7), x[:, 1::2].clamp(-7, 7)
        return gate * (1.702 * gate).sigmoid() * (up + 1)
    if "relu2" in name:
        return x.relu().square()

    gate, up = x.chunk(2, -1)
    return (F.silu(gate) if "silu" in name else F.gelu(gate, approximate="tanh")) * up


def run_experts(self, x, topk_weights, topk_ids, **_):
    out = torch.zeros_like(x)
    for expert in topk_ids.unique().tolist():
        rows, places = (topk_ids == expert).nonzero(as_tuple=True)
        share = topk_weights[rows, places, None].to(x.dtype)
        before, after = (share, 1) if self.apply_router_weight_on_input else (1, share)
        hidden = activate(expert_product(self, "w13", expert, x[rows] * before), self.activation)
        out.index_add_(0, rows, expert_product(self, "w2", expert, hidden) * after)
    return out


def install():
    ops.topk_softmax = topk_softmax
    RoutedExperts.forward_modular = run_experts
    RoutedExperts._ensure_moe_quant_config_init = lambda self: None
    for name in [
        LAYERS + "fused_moe.unquantized_fused_moe_method",
        LAYERS + "quantization.mxfp4",
        *(
            MOE + end
            for end in ("w8a8_fp8", "w8a8_int8", "w8a8_mxfp8", "w4a4_nvfp4", "w4a4_mxfp4", "wna16")
        ),
    ]:
        module = importlib.import_module(name)
        for key, value in list(vars(module).items()):
            if key.startswith("select_") and key.endswith("_moe_backend"):
                setattr(module, key, lambda *args, **more: (None, NoKernel))
            elif key.endswith("MoEMethod") and value.__module__ == name:
                value.get_fused_moe_quant_config = lambda self, layer: None
                if key != "CompressedTensorsW8A8Fp8MoEMethod":  # which also joins static scales
                    value.process_weights_after_loading = lambda self, layer: None
