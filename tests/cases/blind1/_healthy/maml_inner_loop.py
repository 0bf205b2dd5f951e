import torch
import torch.nn.functional as F
from torch import nn
from torch.func import functional_call

torch.manual_seed(0)
net = nn.Sequential(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 1))
outer = torch.optim.Adam(net.parameters(), lr=0.01)
for _ in range(10):
    outer.zero_grad()
    for slope in torch.randn(3):
        support, query = torch.randn(2, 8, 1)
        fast = dict(net.named_parameters())
        for _ in range(2):
            inner = F.mse_loss(functional_call(net, fast, support), slope * support)
            grads = torch.autograd.grad(inner, list(fast.values()), create_graph=True)
            fast = {k: w - 0.05 * g for (k, w), g in zip(fast.items(), grads, strict=True)}
        F.mse_loss(functional_call(net, fast, query), slope * query).backward()
    outer.step()
assert all(p.grad.any() for p in net.parameters())
