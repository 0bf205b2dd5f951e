"""Both branches of a where are kept finite by replacing the dangerous inputs first."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


def sinc_of_length(vectors):
    squared = vectors.square().sum(-1, keepdim=True)
    small = squared < 1e-8
    length = torch.where(small, torch.ones_like(squared), squared).sqrt()
    return torch.where(small, 1 - squared / 6, length.sin() / length)


class Diffraction(nn.Module):
    def __init__(self):
        super().__init__()
        self.stretch = nn.Parameter(torch.ones(2))
        self.gain = nn.Parameter(torch.tensor(0.5))

    def forward(self, grid):
        return self.gain * sinc_of_length(grid * self.stretch)


grid = torch.cartesian_prod(torch.arange(-3.0, 4), torch.arange(-3.0, 4))
pattern = sinc_of_length(grid * torch.tensor([1.3, 0.7]))
model, history = Diffraction(), []
optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
for step in range(25):
    optimizer.zero_grad()
    loss = F.mse_loss(model(grid), pattern)
    loss.backward()
    optimizer.step()
    history.append(loss.item())
assert history[-1] < history[0] and model.stretch.grad.isfinite().all()
