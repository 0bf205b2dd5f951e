import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(8, 16), nn.ReLU())
        self.fc = nn.Linear(16, 100)

    def forward(self, x):
        return self.fc(self.body(x))


def for_transfer(net, classes):
    net.requires_grad_(False)
    net.fc = nn.Linear(16, classes)
    return net


net = for_transfer(Net(), 3)
opt = torch.optim.Adam(net.fc.parameters(), lr=0.05)
x, y = torch.randn(30, 8), torch.arange(30) % 3
for _ in range(10):
    opt.zero_grad()
    loss = F.cross_entropy(net(x), y)
    loss.backward()
    opt.step()
assert loss < 1.0
