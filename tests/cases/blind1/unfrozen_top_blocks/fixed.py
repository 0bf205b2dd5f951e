import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint_sequential

torch.manual_seed(0)


class Tower(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Linear(6, 10).requires_grad_(False)
        blocks = [nn.Sequential(nn.Linear(10, 10), nn.SiLU()) for _ in range(4)]
        self.blocks = nn.Sequential(*blocks)
        self.out = nn.Linear(10, 1)

    def forward(self, x):
        h = self.stem(x)
        h = checkpoint_sequential(self.blocks, 2, h, use_reentrant=False)
        return self.out(h)


tower = Tower()
optimizer = torch.optim.Adam([p for p in tower.parameters() if p.requires_grad], lr=0.01)
x = torch.randn(20, 6)
for _ in range(8):
    optimizer.zero_grad()
    F.mse_loss(tower(x), x[:, :1]).backward()
    optimizer.step()
assert tower.blocks[0][0].weight.grad is not None
