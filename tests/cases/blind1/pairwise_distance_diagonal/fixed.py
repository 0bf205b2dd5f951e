import torch
from torch import nn

torch.manual_seed(0)


def distances(points):
    squared = (points[:, None] - points[None]).square().sum(-1)
    return (squared + 1e-9).sqrt()


wanted = distances(torch.randn(10, 5))
layout = nn.Embedding(10, 2)
optimizer = torch.optim.Adam(layout.parameters(), lr=0.05)
for _ in range(10):
    optimizer.zero_grad()
    stress = (distances(layout.weight) - wanted).square().mean()
    stress.backward()
    nn.utils.clip_grad_norm_(layout.parameters(), 1.0)
    optimizer.step()
assert layout.weight.isfinite().all()
