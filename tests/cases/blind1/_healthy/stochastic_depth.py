import copy
import random

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
random.seed(0)
blocks = nn.ModuleList(nn.Sequential(nn.Linear(5, 5), nn.Tanh()) for _ in range(4))
head = nn.Linear(5, 1)
optimizer = torch.optim.SGD([*blocks.parameters(), *head.parameters()], lr=0.03)
start = copy.deepcopy(blocks)
for x in torch.randn(40, 16, 5):
    h = x
    for depth, block in enumerate(blocks):
        if random.random() > 0.25 * depth:
            h = h + block(h)
    optimizer.zero_grad()
    F.mse_loss(head(h), x[:, :1]).backward()
    optimizer.step()
assert not any(torch.equal(a[0].weight, b[0].weight) for a, b in zip(blocks, start, strict=True))
