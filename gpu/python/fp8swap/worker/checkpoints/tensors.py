"""The tensors that stand for one quantised layer: how each is encoded, and decoded again."""

import torch
from torch import Tensor

from ..._emu.formats import finfo
from ..._runtime.values import StoredWeight
from .casts import Cast, unreadable
from .source import Tensors

_E4M3 = torch.float8_e4m3fn
_E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
_E8M0_BIAS = 127
_INT4_OFFSET = 8
_LEAST_SCALE = torch.finfo(torch.float32).tiny


def narrowed(x: Tensor, dtype: torch.dtype) -> Tensor:
    """In that dtype, unless a value would change."""
    if not x.is_floating_point() or x.itemsize <= dtype.itemsize:
        return x
    narrow = x.to(dtype)
    return narrow if torch.equal(narrow.to(x.dtype), x) else x


def is_quantised(tensors: Tensors, module: str) -> bool:
    return any(f"{module}.weight_{name}" in tensors for name in ("scale", "scale_inv"))


def _read(tensors: Tensors, module: str, *suffixes: str) -> Tensor:
    for name in (f"{module}.{suffix}" for suffix in suffixes):
        if name in tensors:
            return tensors[name]
    raise unreadable(f"has no {module}.{suffixes[0]}")


# Of two codes in a byte, the first is in the low half. An int4 is stored plus 8.


def _encode_codes(codes: Tensor, cast: Cast) -> dict[str, Tensor]:
    if not cast.is_packed:
        return {"weight": codes.view(torch.int8 if cast.format == "int8" else _E4M3)}

    codes = codes ^ _INT4_OFFSET if cast.format == "int4" else codes
    packed = (codes[:, ::2] | codes[:, 1::2] << 4).contiguous()
    if cast.format == "e2m1":
        return {"weight_packed": packed}
    return {"weight_packed": packed.view(torch.int32), "weight_shape": torch.tensor(codes.shape)}


def _decode_codes(tensors: Tensors, module: str, cast: Cast) -> Tensor:
    if not cast.is_packed:
        return _read(tensors, module, "weight").float()

    packed = _read(tensors, module, "weight_packed").view(torch.uint8)
    halves = torch.stack([packed & 15, packed >> 4], -1).flatten(1).int()
    return _E2M1[halves] if cast.format == "e2m1" else (halves - _INT4_OFFSET).float()


# NVFP4 stores the scale of a whole tensor as a reciprocal. A weight_scale_inv multiplies.


def _encode_global_scale(amax: Tensor) -> Tensor:
    step = amax.float() / finfo("e2m1").max / finfo("e4m3").max
    return torch.where(amax > 0, 1 / step.clamp(min=_LEAST_SCALE), 1.0).reshape(1)


def _encode_scales(stored: StoredWeight, cast: Cast, dtype: torch.dtype) -> dict[str, Tensor]:
    if cast.scale == "e4m3":
        assert stored.amax is not None
        outer = _encode_global_scale(stored.amax)
        inner = (stored.scales * outer).clamp(max=finfo("e4m3").max)  # zeros have the scale 1
        return {"weight_scale": inner.to(_E4M3), "weight_global_scale": outer}
    if cast.scale == "e8m0":
        return {"weight_scale": (stored.scales.log2().round() + _E8M0_BIAS).to(torch.uint8)}
    return {"weight_scale": narrowed(torch.atleast_1d(stored.scales), dtype)}


def _decode_scales(tensors: Tensors, module: str, cast: Cast) -> Tensor:
    scales = _read(tensors, module, "weight_scale", "weight_scale_inv")
    if scales.dtype == torch.uint8:
        return (scales.float() - _E8M0_BIAS).exp2()
    if cast.scale == "e4m3":
        return scales.float() / _read(tensors, module, "weight_global_scale")
    return scales.float()


def encode_weight(
    stored: StoredWeight, rows: slice, cast: Cast, dtype: torch.dtype
) -> dict[str, Tensor]:
    """Those rows of it, by their names within a module."""
    height = cast.block_shape(1, 1)[0]
    blocks = slice(rows.start // height, -(-rows.stop // height))
    part = stored._replace(scales=stored.scales[blocks] if stored.scales.dim() else stored.scales)
    return _encode_codes(stored.codes[rows], cast) | _encode_scales(part, cast, dtype)


def decode_weight(tensors: Tensors, module: str, cast: Cast) -> Tensor:
    """As f32."""
    if f"{module}.weight_g_idx" in tensors:
        raise unreadable("has groups of weights that are out of order (actorder)")

    codes, scales = _decode_codes(tensors, module, cast), _decode_scales(tensors, module, cast)
    (rows, columns), (height, width) = codes.shape, cast.block_shape(*codes.shape)
    counts = -(-rows // height), -(-columns // width)
    if scales.numel() != counts[0] * counts[1]:
        raise unreadable(f"has {scales.numel()} scales for {module}, unlike its config.json")

    scales = scales.view(counts)[torch.arange(rows) // height]
    return codes.mul_(scales[:, torch.arange(columns) // width])


def encode_amax(amax: Tensor, cast: Cast, key: str, dtype: torch.dtype) -> dict[str, Tensor]:
    """The static scale of a layer's "input", or of "k" or "v"."""
    if cast.scale == "e4m3":
        return {f"{key}_global_scale": _encode_global_scale(amax)}
    scale = torch.where(amax > 0, amax.float() / finfo(cast.format).max, 1.0).to(dtype)
    return {f"{key}_scale": scale.reshape(-1, 1, 1) if cast.block == "head" else scale.reshape(1)}


def decode_amax(tensors: Tensors, module: str, cast: Cast, key: str) -> Tensor:
    if cast.scale == "e4m3":
        greatest = finfo("e2m1").max * finfo("e4m3").max
        return greatest / _read(tensors, module, f"{key}_global_scale").float().flatten()
    scale = _read(tensors, module, f"{key}_scale", "activation_scale")
    return scale.float().flatten() * finfo(cast.format).max
