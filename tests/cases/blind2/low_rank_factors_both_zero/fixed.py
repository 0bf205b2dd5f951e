import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class LowRankUpdate(nn.Module):
    def __init__(self, base, rank=2):
        super().__init__()
        self.base = base.requires_grad_(False)
        self.down = nn.Parameter(torch.randn(rank, base.in_features) / base.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(base.out_features, rank))

    def forward(self, x):
        return self.base(x) + x @ self.down.T @ self.up.T


def fit(model, x, y, steps=30):
    optimizer = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], lr=0.02)
    losses = []
    for _ in range(steps):
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return losses


model = nn.Sequential(LowRankUpdate(nn.Linear(10, 16)), nn.Tanh(), nn.Linear(16, 4))
x = torch.randn(80, 10)
history = fit(model, x, x[:, :4].argmax(1))
print(f"loss {history[0]:.3f} -> {history[-1]:.3f}")
assert history[-1] < history[0] and model[0].up.any()
