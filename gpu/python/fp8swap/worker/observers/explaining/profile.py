"""An activation's magnitudes and harm, by channel and by token, in bounded memory."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from ...evaluation.comparison import sendable_text
from .tokens import Rows

Decode = Callable[[list[int]], str]

_LISTED = 8  # channels, and tokens
_BINS = 64  # of channels or positions, in a profile
_HEAT_ROWS = 16
_SAMPLED = 4096  # values, for the median
_SPIKE = 10  # times the amax of the median token
_OUTLIER = 6  # times the amax of the median channel
_LEVELS = "0123456789"
_SAMPLE, _POSITION, _ID, _CHANNEL, _AMAX, _HARM = range(6)  # the columns of a list of tokens


def _binned(x: Tensor, size: int, axis: int = -1) -> Tensor:
    """With runs of `size` along that axis as a new last one."""
    x = x.movedim(axis, -1)
    return pad(x, (0, -x.size(-1) % size)).unflatten(-1, (-1, size))


def _short(values: Tensor) -> list[float]:
    return [float(f"{value:.4g}") for value in values.nan_to_num(0.0).tolist()]


class Profile:
    """It stays on the device until it is reported."""

    def __init__(self, width: int, device: torch.device) -> None:
        def zeros(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.zeros(shape, dtype=dtype, device=device)

        self._channel_amax, self._channel_harm = zeros(width), zeros(width, dtype=torch.float64)
        self._channels_a_bin, self._positions_a_bin, self._length = -(-width // _BINS), 1, 0
        self._heat = zeros(_BINS, -(-width // self._channels_a_bin))
        self._position_harm = zeros(_BINS, dtype=torch.float64)
        self._largest = self._most_harmful = zeros(0, 6, dtype=torch.float64)
        self._values = zeros(0)
        self._tokens = zeros(3, dtype=torch.float64)  # all, those that spike, and their harm
        self._has_places = True

    @property
    def harm(self) -> float:
        return float(self._position_harm.sum())

    def _add_positions(self, heat: Tensor, harms: Tensor) -> None:
        """When a longer sample comes, neighbouring bins are joined."""
        self._length = max(self._length, len(heat))
        while len(heat) > _BINS * self._positions_a_bin:
            self._positions_a_bin *= 2
            self._heat = pad(_binned(self._heat, 2, 0).amax(-1).T, (0, 0, 0, _BINS // 2))
            self._position_harm = pad(_binned(self._position_harm, 2).sum(-1), (0, _BINS // 2))

        heat = _binned(heat, self._positions_a_bin, 0).amax(-1).T
        self._heat[: len(heat)] = self._heat[: len(heat)].maximum(heat)
        self._position_harm[: len(heat)] += _binned(harms, self._positions_a_bin).sum(-1)

    def _add_tokens(self, sizes: Tensor, harms: Tensor, rows: Rows) -> None:
        amax, channels = sizes.max(-1)
        places = torch.arange(amax.numel(), device=amax.device).view_as(amax)
        samples, positions = (
            places // amax.size(1) + (rows.first_sample or 0),
            places % amax.size(1),
        )
        ids = torch.full_like(places, -1) if rows.ids is None else rows.ids.to(amax.device)
        columns = samples, positions, ids, channels, amax, harms
        tokens = torch.stack([each.flatten().double() for each in columns], 1)

        def top(known: Tensor, column: int) -> Tensor:
            both = torch.cat([known, tokens])
            return both[both[:, column].topk(min(_LISTED, len(both))).indices]

        self._largest, self._most_harmful = (
            top(self._largest, _AMAX),
            top(self._most_harmful, _HARM),
        )
        spikes = amax > _SPIKE * amax.where(amax > 0, torch.nan).nanmedian()
        self._tokens += torch.stack([(amax > 0).sum(), spikes.sum(), (harms * spikes).sum()])

    def add(self, values: Tensor, by_token: Tensor, by_channel: Tensor, rows: Rows) -> None:
        """`values` are [samples, positions, channels], and the others are harms."""
        sizes = values.abs().nan_to_num_(0.0, 0.0)
        if rows.mask is not None:
            sizes.mul_(rows.mask.to(sizes.device)[..., None])
        self._has_places &= rows.first_sample is not None

        by_position = sizes.amax(0).float()
        self._channel_amax = self._channel_amax.maximum(by_position.amax(0))
        self._channel_harm += by_channel
        self._add_positions(_binned(by_position, self._channels_a_bin).amax(-1), by_token.sum(0))
        self._add_tokens(sizes, by_token, rows)

        if len(self._values) < _SAMPLED:
            picked = torch.arange(_SAMPLED // 4, device=sizes.device) * 104729 % sizes.numel()
            self._values = torch.cat([self._values, sizes.take(picked).float()])

    def _describe_tokens(self, tokens: Tensor, decode: Decode | None) -> list[dict[str, Any]]:
        return [
            {
                "sample": int(token[_SAMPLE]) if self._has_places else None,
                "position": int(token[_POSITION]) if self._has_places else None,
                "text": sendable_text(decode([int(token[_ID])]))
                if decode and token[_ID] >= 0
                else None,
                "channel": int(token[_CHANNEL]),
                "amax": token[_AMAX],
                "share": token[_HARM] / (self.harm or 1),
            }
            for token in tokens.tolist()
            if token[_AMAX] > 0
        ]

    @staticmethod
    def _describe_heat(heat: Tensor) -> list[str]:
        """A digit for each cell, on a log scale from the median cell to the greatest."""
        usual = float(heat.where(heat > 0, torch.nan).nanmedian().nan_to_num(1.0))
        span = max(math.log2(max(float(heat.max()) / usual, 1)), math.log2(_OUTLIER))
        levels = (heat / usual).log2().mul(8 / span).add(1).round().clamp(0, 9).int()
        return ["".join(_LEVELS[level] for level in row) for row in levels.tolist()]

    def report(self, decode: Decode | None) -> dict[str, Any]:
        amax, harms = self._channel_amax.cpu(), self._channel_harm.cpu()
        shares, whole = harms / (float(harms.sum()) or 1), self.harm or 1
        usual = float(amax.where(amax > 0, torch.nan).nanmedian().nan_to_num(0.0))
        is_outlier, (tokens, spikes, spike_harm) = amax > _OUTLIER * usual, self._tokens.tolist()

        used = -(-self._length // self._positions_a_bin)
        joined = -(-used // _HEAT_ROWS)
        heat, values = self._heat[:used].cpu(), self._values[self._values > 0]
        return {
            "width": len(amax),
            "length": self._length if self._has_places else 0,
            "amax": float(amax.max()),
            "median": float(values.median()) if len(values) else 0.0,
            "channels": [
                {"index": index, "share": float(shares[index]), "amax": float(amax[index])}
                for index in shares.topk(min(_LISTED, len(shares))).indices.tolist()
            ],
            "tokens": self._describe_tokens(self._largest, decode),
            "harmful_tokens": self._describe_tokens(self._most_harmful, decode),
            "spikes": {"tokens": spikes / (tokens or 1), "share": spike_harm / whole},
            "outliers": {
                "channels": int(is_outlier.sum()),
                "share": float(shares[is_outlier].sum()),
                "usual_amax": usual,
                "largest": int(amax.argmax()),
            },
            "by_channel": {
                "amax": _short(heat.amax(0)),
                "share": _short(_binned(shares, self._channels_a_bin).sum(-1)),
            },
            "by_token": {
                "amax": _short(heat.amax(1)),
                "share": _short(self._position_harm[:used] / whole),
            },
            "heat": self._describe_heat(_binned(heat, joined, 0).amax(-1).T),
            "heat_step": joined * self._positions_a_bin,
        }
