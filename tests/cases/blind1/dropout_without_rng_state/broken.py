import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)
block = nn.Sequential(nn.Linear(8, 32), nn.Dropout(0.5), nn.GELU(), nn.Linear(32, 8))
optimizer = torch.optim.SGD(block.parameters(), lr=0.05)
x = torch.randn(16, 8)


def loss_of(x):
    h = checkpoint(block, x, use_reentrant=False, preserve_rng_state=False)
    return F.mse_loss(h, x)


for _ in range(6):
    optimizer.zero_grad()
    loss_of(x).backward()
    optimizer.step()
