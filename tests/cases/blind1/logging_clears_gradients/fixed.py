import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


def log_gradient_norm(net, history):
    history.append(sum(p.grad.square().sum().item() for p in net.parameters()) ** 0.5)


net = nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 2))
optimizer = torch.optim.Adam(net.parameters(), lr=0.05)
x = torch.randn(30, 4)
y = (x[:, 0] > 0).long()
norms = []
for _ in range(15):
    optimizer.zero_grad()
    loss = F.cross_entropy(net(x), y)
    loss.backward()
    log_gradient_norm(net, norms)
    optimizer.step()
assert loss < 0.4
