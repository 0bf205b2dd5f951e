import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
x = torch.randn(32, 6)
y = x[:, :3].argmax(1)
model = nn.Sequential(nn.Linear(6, 16), nn.Tanh(), nn.Linear(16, 3))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)


@torch.no_grad()
def shift(offsets, sign):
    for p, offset in zip(model.parameters(), offsets, strict=False):
        if p.grad is not None:
            p.add_(offset, alpha=sign)


for step in range(10):
    optimizer.zero_grad()
    loss = F.cross_entropy(model(x), y)
    loss.backward()
    length = torch.cat([p.grad.flatten() for p in model.parameters()]).norm()
    offsets = [0.05 * p.grad / length for p in model.parameters()]
    shift(offsets, +1)
    optimizer.zero_grad()
    F.cross_entropy(model(x), y)
    shift(offsets, -1)
    optimizer.step()
    print(step, loss.item())
