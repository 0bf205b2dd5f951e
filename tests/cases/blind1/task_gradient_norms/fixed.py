import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
trunk = nn.Sequential(nn.Linear(5, 8), nn.Tanh())
heads = nn.ModuleList([nn.Linear(8, 1), nn.Linear(8, 1)])
optimizer = torch.optim.Adam([*trunk.parameters(), *heads.parameters()], lr=0.01)


def pull_on_trunk(loss):
    (grad,) = torch.autograd.grad(loss, trunk[0].weight, retain_graph=True)
    return grad.norm().item()


x = torch.randn(24, 5)
for step in range(8):
    shared = trunk(x)
    losses = [F.mse_loss(head(shared), x[:, i : i + 1]) for i, head in enumerate(heads)]
    if step == 5:
        print(pull_on_trunk(losses[0]))
    optimizer.zero_grad()
    sum(losses).backward()
    optimizer.step()
assert heads[1].weight.grad.any()
