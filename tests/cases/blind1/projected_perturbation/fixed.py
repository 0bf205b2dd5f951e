import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
classifier = nn.Sequential(nn.Linear(12, 10), nn.ReLU(), nn.Linear(10, 3)).requires_grad_(False)
x, y = torch.rand(5, 12), torch.randint(3, (5,))


def attack(radius):
    delta = torch.zeros_like(x, requires_grad=True)
    optimizer = torch.optim.Adam([delta], lr=0.02, maximize=True)
    for _ in range(8):
        optimizer.zero_grad()
        F.cross_entropy(classifier(x + delta), y).backward()
        optimizer.step()
        with torch.no_grad():
            delta.clamp_(-radius, radius)
    return delta.detach()


print(attack(0.1).abs().max())
assert attack(0.1).any()
