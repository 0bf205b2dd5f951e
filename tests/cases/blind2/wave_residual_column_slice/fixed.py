import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Solution(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 1))

    def forward(self, points):
        return self.net(points).squeeze(1)


def partial(values, points, axis):
    return torch.autograd.grad(values.sum(), points, create_graph=True)[0][:, axis]


def advection_loss(model, points, speed=0.5):
    u = model(points)
    residual = partial(u, points, 1) + speed * partial(u, points, 0)
    start = torch.stack([torch.linspace(0, 1, 16), torch.zeros(16)], dim=1)
    return residual.square().mean() + F.mse_loss(model(start), torch.sin(3 * start[:, 0]))


model, history = Solution(), []
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for step in range(25):
    points = torch.rand(48, 2, requires_grad=True)
    loss = advection_loss(model, points)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"residual {history[-1]:.4f}")
assert history[-1] < history[0]
