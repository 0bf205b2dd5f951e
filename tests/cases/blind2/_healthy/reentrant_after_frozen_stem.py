"""A frozen stem's output is marked as requiring grad, so the reentrant checkpoints after it work."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)


class Tower(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Linear(6, 12).requires_grad_(False)
        self.blocks = nn.ModuleList(nn.Sequential(nn.Linear(12, 12), nn.GELU(), nn.Dropout(0.1)) for _ in range(3))
        self.head = nn.Linear(12, 2)

    def forward(self, x):
        x = self.stem(x).requires_grad_()
        for block in self.blocks:
            x = x + checkpoint(block, x, use_reentrant=True)
        return self.head(x)


model, history = Tower(), []
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
x = torch.randn(48, 6)
for step in range(15):
    optimizer.zero_grad()
    loss = F.cross_entropy(model(x), (x[:, 0] > 0).long())
    loss.backward()
    optimizer.step()
    history.append(loss.item())
assert history[-1] < history[0] and all(p.grad.any() for p in model.blocks.parameters())
