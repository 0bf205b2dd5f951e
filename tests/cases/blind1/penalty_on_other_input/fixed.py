import torch
from torch import nn

torch.manual_seed(0)
critic = nn.Sequential(nn.Linear(3, 8), nn.Softplus(), nn.Linear(8, 1))
optimizer = torch.optim.Adam(critic.parameters(), lr=0.01)


def penalty(real, fake):
    between = torch.lerp(real, fake, torch.rand(len(real), 1)).requires_grad_()
    scores = critic(between)
    (slope,) = torch.autograd.grad(scores.sum(), between, create_graph=True)
    return (slope.norm(dim=1) - 1).square().mean()


for _ in range(6):
    real, fake = torch.randn(16, 3) + 1, torch.randn(16, 3)
    loss = critic(real).sub(1).square().mean() + critic(fake).square().mean() + penalty(real, fake)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
assert critic[0].weight.grad.any()
