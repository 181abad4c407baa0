"""A small transformer that predicts the next letter of Python's documentation."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

LETTERS = 128
CONTEXT = 64
WIDTH = 64
HEADS = 4


def split_heads(x: Tensor) -> Tensor:
    return x.unflatten(-1, (HEADS, -1)).transpose(1, 2)


def join_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)


class Attention(nn.Module):
    """Attention written out, so each product is a site."""

    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.out = nn.Linear(WIDTH, WIDTH)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        q, k, v = map(split_heads, self.qkv(x).chunk(3, -1))
        q = q / math.sqrt(q.size(-1))
        scores = q @ k.mT + mask
        mixed = torch.matmul(scores.softmax(-1), v)
        return self.out(join_heads(mixed))


class FusedAttention(nn.Module):
    """The same through PyTorch's fused kernel: one site."""

    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.out = nn.Linear(WIDTH, WIDTH)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        q, k, v = map(split_heads, self.qkv(x).chunk(3, -1))
        mixed = F.scaled_dot_product_attention(q, k, v, mask)
        return self.out(join_heads(mixed))


class FeedForward(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gate = nn.Linear(WIDTH, 2 * WIDTH)
        self.up = nn.Linear(WIDTH, 2 * WIDTH)
        self.down = nn.Linear(2 * WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        return self.down(F.silu(self.gate(x)) * self.up(x))


class Block(nn.Module):
    def __init__(self, attention: nn.Module) -> None:
        super().__init__()
        self.attend = attention
        self.feed = FeedForward()
        self.norm1 = nn.LayerNorm(WIDTH)
        self.norm2 = nn.LayerNorm(WIDTH)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        x = x + self.attend(self.norm1(x), mask)
        return x + self.feed(self.norm2(x))


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(LETTERS, WIDTH)
        self.positions = nn.Parameter(torch.randn(CONTEXT, WIDTH))
        self.first = Block(Attention())
        self.second = Block(FusedAttention())
        self.norm = nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, LETTERS)

    def forward(self, letters: Tensor) -> Tensor:
        x = self.embed(letters)
        x += self.positions
        mask = x.new_full((CONTEXT, CONTEXT), -math.inf).triu(1)
        x = self.second(self.first(x, mask), mask)
        return self.head(self.norm(x))
