import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = nn.Sequential(nn.Linear(6, 6), nn.SiLU(), nn.Linear(6, 6))
        self.gate = nn.Parameter(torch.zeros(()))

    def forward(self, x):
        return x + self.gate.tanh() * self.inner(x)


model = nn.Sequential(Gated(), Gated(), nn.Linear(6, 6))
nn.init.zeros_(model[2].weight)
optimizer = torch.optim.AdamW(model.parameters(), lr=0.02)
schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(1, step / 5))
x = torch.randn(32, 6)
for _ in range(20):
    optimizer.zero_grad()
    F.mse_loss(model(x), x.sin()).backward()
    optimizer.step()
    schedule.step()
assert all(p.grad.any() for p in model.parameters())
