"""A fixed point is found under no_grad, and one more tracked iteration carries the gradient."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Equilibrium(nn.Module):
    def __init__(self):
        super().__init__()
        self.inject, self.recur = nn.Linear(5, 12), nn.Linear(12, 12, bias=False)
        self.out = nn.Linear(12, 1)

    def cell(self, z, x):
        return torch.tanh(0.3 * self.recur(z) + self.inject(x))

    def forward(self, x):
        z = x.new_zeros(len(x), 12)
        with torch.no_grad():
            for _ in range(8):
                z = self.cell(z, x)
        return self.out(self.cell(z, x))


x = torch.randn(48, 5)
y = x[:, :1].sin() + x[:, 1:2]
model, history = Equilibrium(), []
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
for step in range(20):
    loss = F.mse_loss(model(x), y)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
assert history[-1] < history[0] and model.recur.weight.grad.any()
