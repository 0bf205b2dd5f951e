import copy

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
trunk = nn.Sequential(nn.Linear(5, 10), nn.ReLU())
heads = nn.ModuleDict({task: nn.Linear(10, 1) for task in ("age", "height", "weight")})
optimizer = torch.optim.Adam([*trunk.parameters(), *heads.parameters()], lr=0.02)
start = copy.deepcopy(heads)
for _ in range(2):
    for column, head in enumerate(heads.values()):
        for x in torch.randn(8, 16, 5):
            optimizer.zero_grad()
            F.mse_loss(head(trunk(x))[:, 0], x[:, column]).backward()
            optimizer.step()
assert not any(torch.equal(heads[task].weight, start[task].weight) for task in heads)
