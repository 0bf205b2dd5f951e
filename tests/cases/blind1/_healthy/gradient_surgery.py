import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2))
optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
x = torch.randn(32, 4)
for _ in range(25):
    losses = (model(x) - x[:, :2]).square().mean(0)
    pulls = []
    for loss in losses:
        optimizer.zero_grad()
        loss.backward(retain_graph=True)
        pulls.append(torch.cat([p.grad.flatten() for p in model.parameters()]))
    a, b = pulls
    joint = a + b - (a @ b).clamp(max=0) / (b @ b) * b
    optimizer.zero_grad()
    sizes = [p.numel() for p in model.parameters()]
    for p, piece in zip(model.parameters(), joint.split(sizes), strict=True):
        p.grad = piece.view_as(p).clone()
    optimizer.step()
assert losses.sum() < 0.3
