"""A flow layer sets its own parameters from the first batch, in place, before using them."""

import torch
from torch import nn

torch.manual_seed(0)


class ActNorm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.shift, self.log_scale = nn.Parameter(torch.zeros(width)), nn.Parameter(torch.zeros(width))
        self.ready = False

    def forward(self, x):
        if not self.ready:
            self.shift.data.copy_(-x.mean(0))
            self.log_scale.data.copy_(-x.std(0).log())
            self.ready = True
        return (x + self.shift) * self.log_scale.exp(), self.log_scale.sum()


norm, coupling = ActNorm(2), nn.Sequential(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 1))
optimizer = torch.optim.Adam([*norm.parameters(), *coupling.parameters()], lr=0.02)
base = torch.randn(128, 1)
data = torch.cat([3 * base + 1, base.abs() + 0.2 * torch.randn(128, 1)], 1)
history = []
for step in range(25):
    z, log_det = norm(data)
    out = z.clone()
    out[:, 1:] -= coupling(z[:, :1])
    loss = 0.5 * out.square().sum(1).mean() - log_det
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
assert history[-1] < history[0]
