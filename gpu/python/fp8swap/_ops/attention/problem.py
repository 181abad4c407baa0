"""One call of attention as a stack of heads, and the scores of any tile of it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from ..._emu.amax import count_heads
from ..._emu.launch import Kind, Piece, cast_values
from ..._emu.native import Operation, Role
from ..._emu.recipe import Recipe
from ..._emu.statistics import Statistics
from ..._runtime.layer import Layer
from ..factors import Factor, multiply, prepare

# Scores in a tile. A CPU is quickest within its cache; a GPU, with few and large kernels.
TILE_SIZES = {"cpu": 1 << 20, "gpu": 1 << 26}

_ALL = slice(None)


class Tile(NamedTuple):
    """Some whole heads, or some lines of one. So a tile's scores are consecutive in all scores."""

    heads: slice
    queries: slice
    keys: slice
    first_index: int


def stack(x: Tensor) -> Tensor:
    return x.reshape(x.shape[:-2].numel(), *x.shape[-2:])


def owners(x: Tensor, batch: torch.Size) -> Tensor | None:
    """For each head, the matrix of `x` that serves it; None where each has its own."""
    shape = x.shape[:-2]
    if shape.numel() == batch.numel():
        return None

    numbers = torch.arange(shape.numel(), device=x.device).view(shape)
    if shape and 1 < shape[-1] < batch[-1]:
        numbers = numbers.repeat_interleave(batch[-1] // shape[-1], -1)
    return numbers.expand(batch).flatten()


def _has_amax_of_one(recipe: Recipe, role: int) -> bool:
    """P is taken against each row's max."""
    return role == Role.PROBABILITY and not recipe.rotates[role]


def _needs_whole_heads(recipe: Recipe, role: int) -> bool:
    return recipe.is_by_head(role) and not _has_amax_of_one(recipe, role)


@dataclass
class Problem:
    q: Tensor
    k: Tensor
    v: Tensor
    mask: Tensor | None
    dropout_keys: Tensor | None  # for each head, one for each query and then each key
    ticket: Tensor
    layer: Layer
    scale: float
    dropout: float
    is_causal: bool
    _mask_owners: Tensor | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        self.batch, self.dtype = self.q.shape[:-2], self.q.dtype
        self.shape = self.batch.numel(), self.q.size(-2), self.k.size(-2)
        self._queries, self._keys = self.factor(self.q, Role.QUERY), self.factor(self.k, Role.KEY)

        if self.mask is not None:
            self.mask = torch.atleast_2d(self.mask)
            self.mask.expand(*self.batch, *self.shape[1:])  # fails if it does not fit
            self._mask_owners = owners(self.mask, self.batch)
            self.mask = stack(self.mask)

    def _whole(self, role: int) -> Piece:
        """A stack no longer shows which of its matrices are one head's."""
        like = self.k if role == Role.KEY else self.v if role == Role.VALUE else self.q
        return Piece(self.ticket, heads=count_heads(like))

    def factor(self, x: Tensor, role: int) -> Factor:
        """One matrix for each head."""
        ready = prepare(stack(x), self.layer, role, self.dtype, self._whole(role))
        serving = owners(x, self.batch)
        return ready if serving is None else ready.repeated(serving)

    def quantized(self, x: Tensor, role: int, axis: int, piece: Piece | None = None) -> Tensor:
        """A stack's rounded values, rotated back, in the dtype of Q."""
        if not self.layer.recipe.rounds[role]:
            return x.to(self.dtype)
        piece = piece or self._whole(role)
        return self.layer.cast(x, role, Operation.QUANTIZE, axis, self.dtype, piece)

    def tiles(self, by_keys: bool = False) -> Iterator[Tile]:
        """Each holds whole lines along the keys, or `by_keys` the queries, and whole blocks."""
        heads, lines, length = self.shape
        if by_keys:
            lines, length = length, lines
        if not lines * length:
            return

        recipe, size = self.layer.recipe, TILE_SIZES["cpu" if self.q.is_cpu else "gpu"]
        if any(
            _needs_whole_heads(recipe, role) for role in (Role.PROBABILITY, Role.SCORE_GRADIENT)
        ):
            size = max(size, lines * length)

        side = max(recipe.square_side(role) for role in range(Role.QUERY, len(Role.NAMES)))
        line_step = max(1, size // length // side) * side
        head_step = max(1, size // length // lines)
        for head in range(0, heads, head_step):
            for line in range(0, lines, line_step if head_step == 1 else lines):
                cut = slice(line, min(lines, line + line_step) if head_step == 1 else lines)
                queries, keys = (_ALL, cut) if by_keys else (cut, _ALL)
                first_index = (head * lines + line) * length
                yield Tile(slice(head, head + head_step), queries, keys, first_index)

    def pieces(
        self, role: int, compute: Callable[[Tile], Tensor], by_keys: bool = False
    ) -> Callable[[Tile], Piece]:
        """How to cast each tile of a tensor that is never whole. Its amax may take a sweep."""
        recipe, tiles, amax = self.layer.recipe, list(self.tiles(by_keys)), None
        is_shared = recipe.needs_tensor_amax(role) or recipe.is_by_head(role)
        if is_shared and _has_amax_of_one(recipe, role):
            amax = self.q.new_ones(1, dtype=torch.float32)
        elif recipe.needs_tensor_amax(role) and len(tiles) > 1:
            measuring = Statistics()
            kind = Kind(recipe.text, role, Operation.OPERAND, -1, self.dtype)
            for tile in tiles:
                cast_values(compute(tile), kind, measuring, Piece(self.ticket))
            amax = measuring.amax(self.q.device)
        return lambda tile: Piece(
            self.ticket, tile.first_index, amax, follows_another=tile.first_index > 0
        )

    def mask_index(self, tile: Tile) -> tuple[slice | Tensor, slice, slice]:
        """The part of the stacked mask that broadcasts to a tile."""
        assert self.mask is not None
        heads = tile.heads if self._mask_owners is None else self._mask_owners[tile.heads]
        queries = tile.queries if self.mask.size(1) > 1 else _ALL
        keys = tile.keys if self.mask.size(2) > 1 else _ALL
        return heads if len(self.mask) > 1 else _ALL, queries, keys

    def scores(self, tile: Tile) -> tuple[Tensor, float]:
        """In f32, masked, and with the factor that they are yet to be multiplied by."""
        queries, keys = self._queries.part(*tile[:2]), self._keys.part(tile.heads, tile.keys)
        scores, factor = multiply(queries, keys, torch.float32), self.scale
        mask = None if self.mask is None else self.mask[self.mask_index(tile)]

        if factor <= 0 or (mask is not None and mask.dtype != torch.bool):
            scores, factor = scores.mul_(factor), 1.0
        if mask is not None:
            scores.masked_fill_(~mask, -math.inf) if mask.dtype == torch.bool else scores.add_(mask)
        if self.is_causal:
            rows, columns = (torch.arange(n, device=scores.device) for n in self.shape[1:])
            scores.masked_fill_(rows[tile.queries, None] < columns[tile.keys], -math.inf)
        return scores, factor

    def kept(self, tile: Tile) -> Tensor | None:
        """What dropout keeps: a hash of each query's and key's draw, whatever the tiling."""
        if self.dropout_keys is None:
            return None

        drawn = self.dropout_keys.view(self.shape[0], -1)[tile.heads]
        queries, keys = drawn.split(self.shape[1:], -1)
        noise = queries[:, tile.queries, None] + keys[:, None, tile.keys]
        for multiplier in (0x7FEB352D, 0x2C1B3C6D):
            noise.bitwise_xor_(noise >> 15).mul_(multiplier)
        return noise >= min(round((self.dropout - 0.5) * 2**32), 2**31 - 1)

    @property
    def boost(self) -> float:
        """What makes up for dropout."""
        return 1 / (1 - self.dropout) if self.dropout < 1 else 0.0
