"""Weights are rounded in a custom Function whose backward lets the gradient through."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class RoundThrough(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.round()

    @staticmethod
    def backward(ctx, grad):
        return grad


class QuantisedLinear(nn.Linear):
    def forward(self, x):
        scale = self.weight.detach().abs().max().item() / 7
        levels = RoundThrough.apply(self.weight / scale).clamp(-8, 8)
        return F.linear(x, levels * scale, self.bias)


model = nn.Sequential(QuantisedLinear(8, 16), nn.Hardswish(inplace=True), QuantisedLinear(16, 3))
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
x = torch.randn(64, 8)
history = []
for step in range(20):
    optimizer.zero_grad()
    loss = F.cross_entropy(model(x), x[:, :3].argmax(1))
    loss.backward()
    optimizer.step()
    history.append(loss.item())
assert history[-1] < history[0]
