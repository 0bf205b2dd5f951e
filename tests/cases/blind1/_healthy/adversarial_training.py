import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(6, 12), nn.ReLU(), nn.Linear(12, 2))
optimizer = torch.optim.SGD(model.parameters(), lr=0.3)
x = torch.randn(40, 6)
y = (x[:, 0] > 0).long()


def perturb(x):
    delta = torch.zeros_like(x, requires_grad=True)
    for _ in range(3):
        F.cross_entropy(model(x + delta), y).backward()
        delta.data = (delta + 0.02 * delta.grad.sign()).clamp(-0.05, 0.05)
        delta.grad.zero_()
    return x + delta.detach()


for _ in range(25):
    hard = perturb(x)
    optimizer.zero_grad()  # the attack's gradients are not for the step
    loss = F.cross_entropy(model(hard), y)
    loss.backward()
    optimizer.step()
assert loss < 0.4
