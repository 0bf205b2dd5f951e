"""Spectral normalisation and batch norm update their buffers on each of two forwards before one backward."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.parametrizations import spectral_norm

torch.manual_seed(0)


class Comparator(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(
            spectral_norm(nn.Linear(6, 16, bias=False)), nn.BatchNorm1d(16), nn.LeakyReLU(0.1, inplace=True),
            spectral_norm(nn.Linear(16, 1, bias=False)),
        )

    def forward(self, left, right):
        margin = self.net(left) - self.net(right)
        margin *= 2
        return margin.squeeze_(1)


left, right = torch.randn(2, 64, 6)
preferred = (left[:, 0] > right[:, 0]).float()
model, history = Comparator(), []
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
for step in range(15):
    optimizer.zero_grad()
    loss = F.binary_cross_entropy_with_logits(model(left, right), preferred)
    loss.backward()
    optimizer.step()
    history.append(loss.item())
assert history[-1] < history[0]
