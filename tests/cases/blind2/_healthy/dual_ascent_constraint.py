"""A Lagrange multiplier climbs by a flipped gradient and is clamped in place after each step."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Constrained(nn.Module):
    def __init__(self):
        super().__init__()
        self.model = nn.Linear(6, 1)
        self.multiplier = nn.Parameter(torch.tensor(0.0))

    def forward(self, x, y, budget=1.0):
        error = F.mse_loss(self.model(x), y)
        excess = self.model.weight.square().sum() - budget
        return error + self.multiplier * excess, error.detach()


problem, history = Constrained(), []
optimizer = torch.optim.SGD(problem.parameters(), lr=0.05)
x = torch.randn(64, 6)
y = x[:, :3].sum(1, keepdim=True)
for step in range(40):
    lagrangian, error = problem(x, y)
    optimizer.zero_grad()
    lagrangian.backward()
    problem.multiplier.grad.neg_()
    optimizer.step()
    problem.multiplier.data.clamp_(min=0)
    history.append(error)
assert history[-1] < history[0] and problem.multiplier > 0
