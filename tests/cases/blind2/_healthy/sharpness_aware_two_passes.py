"""The first gradient only moves the weights uphill; it is then cleared, and the second one is applied."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


def sharpness_aware_step(model, optimizer, x, y, radius=0.05):
    loss = F.cross_entropy(model(x), y)
    loss.backward()
    parameters = list(model.parameters())
    with torch.no_grad():
        norm = torch.stack([p.grad.norm() for p in parameters]).norm()
        shifts = [p.grad * radius / (norm + 1e-12) for p in parameters]
        for p, shift in zip(parameters, shifts):
            p.add_(shift)
    optimizer.zero_grad()
    F.cross_entropy(model(x), y).backward()
    with torch.no_grad():
        for p, shift in zip(parameters, shifts):
            p.sub_(shift)
    optimizer.step()
    optimizer.zero_grad()
    return loss.item()


model = nn.Sequential(nn.Linear(6, 16), nn.ReLU(), nn.Linear(16, 3))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
x = torch.randn(64, 6)
history = [sharpness_aware_step(model, optimizer, x, x[:, :3].argmax(1)) for _ in range(20)]
assert history[-1] < history[0]
