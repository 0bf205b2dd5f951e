import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Unit(nn.Module):
    def __init__(self, c):
        super().__init__()
        self.branch = nn.Sequential(
            nn.Conv2d(c, c, 3, padding=1, bias=False), nn.BatchNorm2d(c), nn.ReLU(inplace=True)
        )

    def forward(self, x):
        out = self.branch(x)
        out = out + x
        return out


net = nn.Sequential(nn.Conv2d(1, 4, 1), Unit(4), Unit(4), nn.Flatten(), nn.Linear(100, 3))
optimizer = torch.optim.SGD(net.parameters(), lr=0.05)
for _ in range(4):
    optimizer.zero_grad()
    F.cross_entropy(net(torch.randn(6, 1, 5, 5)), torch.randint(3, (6,))).backward()
    optimizer.step()
assert all(p.grad.any() for p in net.parameters())
