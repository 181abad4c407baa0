import torch
from torch import nn
from torch.nn import functional as F


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate = nn.Linear(16, 16)
        self.up = nn.Linear(16, 16)

    def forward(self, x):
        y = self.gate(x) * self.up(x)
        a = y[..., :8] + self.up.bias[:8]
        b = y[..., 8:] + self.up.bias[8:]
        scores = (a * 0.5) @ b.mT
        scores[0] += torch.bmm(x, x.mT)[0]
        mixed = scores.softmax(-1).matmul(x) + x
        return F.scaled_dot_product_attention(mixed, x, x)
