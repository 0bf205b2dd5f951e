import copy

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
online = nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Linear(16, 3))
target = copy.deepcopy(online)
optimizer = torch.optim.Adam(online.parameters(), lr=0.01)
losses = []
for step in range(60):
    state, following = torch.randn(2, 32, 4)
    action = torch.randint(3, (32, 1))
    best = online(following).argmax(1, keepdim=True)
    goal = state.gather(1, action) + 0.5 * target(following).gather(1, best).detach()
    loss = F.smooth_l1_loss(online(state).gather(1, action), goal)
    optimizer.zero_grad()
    loss.backward()
    for p in online.parameters():
        p.grad.data.clamp_(-1, 1)
    optimizer.step()
    losses.append(loss.item())
    if step % 10 == 0:
        target.load_state_dict(online.state_dict())
assert sum(losses[-5:]) < sum(losses[:5])
