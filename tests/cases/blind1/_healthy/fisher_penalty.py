import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2))
optimizer = torch.optim.SGD(model.parameters(), lr=0.2)
anchors = []
for task in range(3):
    x = torch.randn(24, 4)
    y = (x[:, task] > 0).long()
    for _ in range(12):
        loss = F.cross_entropy(model(x), y)
        for p, old, weight in anchors:
            loss = loss + 0.1 * (weight * (p - old) ** 2).sum()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    fisher = {p: torch.zeros_like(p) for p in model.parameters()}
    for row, label in zip(x, y, strict=True):
        model.zero_grad()
        F.cross_entropy(model(row), label).backward()
        for p in fisher:
            fisher[p] += p.grad.data**2 / len(x)
    anchors += [(p, p.data.clone(), weight) for p, weight in fisher.items()]
assert loss < 0.7
