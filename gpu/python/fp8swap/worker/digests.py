"""Digests of the tensors that a run computed with. They tell whether stored results still hold."""

import hashlib
from collections.abc import Iterable, Iterator

import torch
from torch import Tensor, nn

from . import internals
from .paged import page_of

_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_MIXER = 0x2545F4914F6CDD1D


def _plain(x: Tensor) -> Tensor | None:
    """The values that this process holds, if they can be read."""
    x = x.to_local() if hasattr(x, "to_local") else x
    is_plain = type(x) in (Tensor, nn.Parameter) and x.layout == torch.strided
    if not is_plain or x.is_meta or x.is_nested or x.is_quantized or not x.numel():
        return None
    if internals.is_functorch_wrapped(x) or not x.untyped_storage().nbytes():
        return None

    x = x.detach().resolve_conj().resolve_neg()
    return torch.view_as_real(x) if x.is_complex() else x


def _checksum(x: Tensor) -> Tensor:
    """From the sums of its rows and its columns, as integers, so that every device agrees."""
    bits = torch.atleast_2d(x.view(_INTEGERS[x.itemsize]))
    rows = bits.sum(-1, dtype=bits.dtype).flatten()
    columns = bits.sum(tuple(range(bits.dim() - 1)), dtype=bits.dtype)

    sums = torch.cat([rows, columns]).long()
    mixed = (sums + torch.arange(len(sums), device=x.device) * _MIXER) * _MIXER
    return ((mixed ^ (mixed >> 29)) * _MIXER).sum()


class Digest:
    """A sum of checksums, so that the order of threads and processes does not matter."""

    def __init__(self) -> None:
        self._totals: dict[torch.device, Tensor] = {}  # left there, so that the GPU never waits

    def add(self, tensors: Iterable[Tensor]) -> None:
        with internals.DisableTorchDispatch():
            for x in (plain for each in tensors if (plain := _plain(each)) is not None):
                if not (x.is_cuda and torch.cuda.is_current_stream_capturing()):
                    self._totals[x.device] = _checksum(x) + self._totals.get(x.device, 0)

    def value(self) -> int:
        return sum(int(total) for total in list(self._totals.values())) % (1 << 63)


def _weights_of(module: nn.Module) -> Iterator[tuple[str, Tensor]]:
    for name, x in (*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)):
        if name in internals.unsaved_buffer_names(module) or nn.parameter.is_lazy(x):
            continue
        offloaded = internals.offloaded_weights(module)
        yield name, offloaded[name] if x.is_meta and offloaded is not None else x


def digest_each_weight(model: nn.Module) -> dict[str, int]:
    """By name. It reads those that a device map has moved off the GPU too."""
    found = {}
    for path, module in model.named_modules():
        for name, x in _weights_of(module):
            digest, page = Digest(), page_of(x)
            digest.add([] if page else [x])
            found[f"{path}.{name}".lstrip(".")] = page.digest() if page else digest.value()
    return found


def digest_weights(models: Iterable[nn.Module]) -> str:
    return digest_of(sorted(pair for model in models for pair in digest_each_weight(model).items()))


def digest_of(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode(errors="replace")).hexdigest()[:32]
