import copy

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
layers = nn.ModuleList(nn.Linear(6, 6) for _ in range(3)).requires_grad_(False)
optimizer = torch.optim.Adam(layers.parameters(), lr=0.01)
start = copy.deepcopy(layers)
x = torch.randn(20, 6)
for stage in reversed(layers):
    stage.requires_grad_(True)
    for _ in range(12):
        h = x
        for layer in layers:
            h = torch.tanh(layer(h))
        optimizer.zero_grad()
        F.mse_loss(h, x.flip(1)).backward()
        optimizer.step()
assert not any(torch.equal(a.weight, b.weight) for a, b in zip(layers, start, strict=True))
