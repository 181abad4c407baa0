"""Linear attention, Mamba 2 and short convolutions, a token at a time from an empty state."""

import torch
import torch.nn.functional as F
from vllm.forward_context import get_forward_context
from vllm.model_executor.layers.mamba import mamba_mixer2, short_conv  # noqa: F401
from vllm.model_executor.layers.mamba.ops.cpu import gdn_attention


def layer_named(name):
    return get_forward_context().no_compile_layers[getattr(name, "value", name)]


def convolve(x, convolution):
    taps = convolution.weight.float()
    padded = F.pad(x.float().T, (taps.shape[-1] - 1, 0))
    return F.conv1d(padded, taps, convolution.bias, groups=len(taps)).T


def gated_delta_rule(mixed, b, a, out, name):
    layer = layer_named(name)
    mixed = F.silu(convolve(mixed, layer.conv1d))
    q, k, v = mixed.split([layer.key_dim, layer.key_dim, layer.value_dim], -1)
    q, k = (
        x.view(len(x), layer.num_k_heads, -1).repeat_interleave(
            layer.num_v_heads // layer.num_k_heads, 1
        )
        for x in (q, k)
    )
    q, k = (x * torch.rsqrt(x.square().sum(-1, keepdim=True) + 1e-6) for x in (q, k))
    v, beta = v.view(out.shape), b.float().sigmoid()
    decay = (-layer.A_log.float().exp() * F.softplus(a.float() + layer.dt_bias)).exp()
    state = torch.zeros(layer.num_v_heads, layer.head_k_dim, layer.head_v_dim)
    for at in range(len(q)):
        state = state * decay[at, :, None, None]
        change = (v[at] - (state * k[at, :, :, None]).sum(1)) * beta[at, :, None]
        state = state + k[at, :, :, None] * change[:, None]
        out[at] = (state * q[at, :, :, None]).sum(1) * layer.head_k_dim**-0.5


def scan(projected, out, name):
    layer, length = layer_named(name), len(projected)
    sizes = layer.tped_conv_size, layer.tped_dt_size
    mixed, step = projected[:, -sum(sizes) :].split(sizes, -1)
    widths = out.size(1), layer.groups_ssm_state_size, layer.groups_ssm_state_size
    x, b, c = F.silu(convolve(mixed, layer.conv1d)).split(widths, -1)

    x, step = x.view(length, layer.num_heads, -1), F.softplus(step + layer.dt_bias)
    repeats = layer.num_heads // layer.n_groups
    b, c = (y.view(length, layer.n_groups, 1, -1).repeat_interleave(repeats, 1) for y in (b, c))
    state = 0
    for at in range(length):
        decay = (step[at] * layer.A).exp()[:, None, None]
        state = state * decay + (step[at, :, None] * x[at])[..., None] * b[at]
        out[at] = ((state * c[at]).sum(-1) + layer.D[:, None] * x[at]).flatten()


def gated_convolution(states, out, name):
    layer = layer_named(name)
    b, c, x = layer.in_proj(states)[0].chunk(3, -1)
    out.copy_(layer.out_proj(c * convolve(b * x, layer.conv))[0])


def install():
    gdn_attention.register_cpu_gdn_attention_ops = lambda: None
    torch.ops.vllm.cpu_gdn_attention_core = gated_delta_rule
    torch.ops.vllm.mamba_mixer2, torch.ops.vllm.short_conv = scan, gated_convolution
