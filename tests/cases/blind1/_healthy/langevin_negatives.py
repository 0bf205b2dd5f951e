import torch
from torch import nn

torch.manual_seed(0)
energy = nn.Sequential(nn.Linear(2, 12), nn.SiLU(), nn.Linear(12, 1, bias=False))
optimizer = torch.optim.Adam(energy.parameters(), lr=0.02)
for _ in range(12):
    energy.requires_grad_(False)
    sample = torch.randn(16, 2, requires_grad=True)
    for _ in range(5):
        sample.data.add_(0.05 * torch.randn_like(sample))
        energy(sample).sum().backward()
        sample.data.add_(-0.1 * sample.grad.data)
        sample.grad.detach_()
        sample.grad.zero_()
    energy.requires_grad_(True)
    real, fake = energy(torch.randn(16, 2) + 2), energy(sample.detach())
    optimizer.zero_grad()
    (real.mean() - fake.mean() + 0.1 * (real**2 + fake**2).mean()).backward()
    optimizer.step()
assert real.mean() < fake.mean()
