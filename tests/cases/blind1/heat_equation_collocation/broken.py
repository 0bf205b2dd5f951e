import torch
from torch import nn

torch.manual_seed(0)
field = nn.Sequential(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 1))
solver = torch.optim.Adam(field.parameters(), lr=0.01)


def collocation(n):
    return torch.rand(n, 1)


def residual(t):
    u = field(t)
    (du,) = torch.autograd.grad(u.sum(), t, create_graph=True)
    return du + u


for _ in range(12):
    solver.zero_grad()
    loss = residual(collocation(32)).square().mean() + (field(torch.zeros(1, 1)) - 1).square().sum()
    loss.backward()
    solver.step()
