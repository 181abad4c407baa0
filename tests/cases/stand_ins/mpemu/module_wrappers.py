"""Stand-ins with the interface of mpemu's wrappers, which compute plainly until they are hooked."""

import functools
import operator

import torch


class Matmul(torch.nn.Module):
    forward = staticmethod(torch.matmul)


class BatchMatmul(torch.nn.Module):
    forward = staticmethod(torch.bmm)


class EltwiseAdd(torch.nn.Module):
    def __init__(self, inplace=False):
        super().__init__()
        self.operation = operator.iadd if inplace else operator.add

    def forward(self, *terms):
        return functools.reduce(self.operation, terms)
