import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1)).bfloat16()
masters = [p.detach().float().requires_grad_() for p in model.parameters()]
optimizer = torch.optim.Adam(masters, lr=0.03)
x = torch.randn(32, 4).bfloat16()
for _ in range(25):
    model.zero_grad()
    loss = F.mse_loss(model(x), x[:, :1])
    loss.backward()
    for master, p in zip(masters, model.parameters(), strict=True):
        master.grad = p.grad.float()
    optimizer.step()
    for master, p in zip(masters, model.parameters(), strict=True):
        p.data.copy_(master.data)
assert loss < 0.1
