import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


def freeze_first(net, count):
    for child in list(net.children())[:count]:
        child.requires_grad_(False)


net = nn.Sequential(nn.Linear(7, 9), nn.ReLU(), nn.Linear(9, 9), nn.ReLU(), nn.Linear(9, 2))
pretrained = net[0].weight.detach().clone()
freeze_first(net, 3)
optimizer = torch.optim.SGD(filter(lambda p: p.requires_grad, net.parameters()), lr=0.1)
x, y = torch.randn(20, 7), torch.randint(2, (20,))
for _ in range(8):
    optimizer.zero_grad()
    F.cross_entropy(net(x), y).backward()
    optimizer.step()
assert torch.equal(pretrained, net[0].weight)
