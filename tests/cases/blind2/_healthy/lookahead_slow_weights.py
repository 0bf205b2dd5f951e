"""Every fifth step the fast weights are overwritten through .data, between steps."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Lookahead:
    def __init__(self, inner, period=5):
        self.inner, self.period, self.count = inner, period, 0
        self.fast = [p for group in inner.param_groups for p in group["params"]]
        self.slow = [p.data.clone() for p in self.fast]

    def step(self):
        self.inner.step()
        self.count += 1
        if self.count % self.period == 0:
            for fast, slow in zip(self.fast, self.slow):
                slow.add_(fast.data - slow, alpha=0.5)
                fast.data.copy_(slow)


model = nn.Sequential(nn.Linear(5, 16), nn.Tanh(), nn.Linear(16, 1))
optimizer = Lookahead(torch.optim.Adam(model.parameters(), lr=0.02))
x = torch.randn(64, 5)
history = []
for step in range(25):
    loss = F.mse_loss(model(x), x.mean(1, keepdim=True))
    for p in model.parameters():
        p.grad = None
    loss.backward()
    optimizer.step()
    history.append(loss.item())
assert history[-1] < history[0]
