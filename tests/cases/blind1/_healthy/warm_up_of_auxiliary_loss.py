import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
trunk, main, auxiliary = nn.Linear(5, 8), nn.Linear(8, 1), nn.Linear(8, 5)
optimizer = torch.optim.Adam(nn.ModuleList([trunk, main, auxiliary]).parameters(), lr=0.02)
start = auxiliary.weight.detach().clone()
x = torch.randn(24, 5)
for step in range(30):
    h = trunk(x).tanh()
    weight = max(0.0, (step - 10) / 20)
    optimizer.zero_grad()
    (F.mse_loss(main(h), x[:, :1]) + weight * F.mse_loss(auxiliary(h), x)).backward()
    optimizer.step()
assert not torch.equal(start, auxiliary.weight)
