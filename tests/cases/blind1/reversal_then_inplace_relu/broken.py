import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.view_as(x)

    @staticmethod
    def backward(ctx, grad):
        return -grad


features = nn.Linear(6, 8)
task = nn.Linear(8, 2)
domain = nn.Sequential(nn.ReLU(inplace=True), nn.Linear(8, 2))
optimizer = torch.optim.SGD(nn.ModuleList([features, task, domain]).parameters(), lr=0.1)
x, (y, source) = torch.randn(20, 6), torch.randint(2, (2, 20))
for _ in range(5):
    h = features(x)
    guessed = domain(Reverse.apply(h))
    optimizer.zero_grad()
    (F.cross_entropy(task(h), y) + F.cross_entropy(guessed, source)).backward()
    optimizer.step()
