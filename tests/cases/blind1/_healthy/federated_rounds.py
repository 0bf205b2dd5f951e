import copy

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
server = nn.Linear(4, 1)
clients = torch.randn(3, 20, 4)
for _ in range(6):
    states = []
    for x in clients:
        local = copy.deepcopy(server)
        optimizer = torch.optim.SGD(local.parameters(), lr=0.1)
        for _ in range(4):
            optimizer.zero_grad()
            drift = (local.weight - server.weight).square().sum()
            (F.mse_loss(local(x), x[:, :1]) + 0.01 * drift).backward()
            optimizer.step()
        states.append(local.state_dict())
    server.load_state_dict({k: torch.stack([s[k] for s in states]).mean(0) for k in states[0]})
assert F.mse_loss(server(x), x[:, :1]) < 0.05
