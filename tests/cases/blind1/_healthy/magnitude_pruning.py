import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils import prune

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 1))
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
x = torch.randn(48, 8)
keep = torch.ones(1, 16)
for step in range(45):
    if step in (10, 25):
        prune.l1_unstructured(model[0], "weight", amount=0.3)
        keep = (model[2].weight.abs() > model[2].weight.abs().quantile(0.2)).float()
    optimizer.zero_grad()
    loss = F.mse_loss(model(x), x[:, :1])
    loss.backward()
    model[2].weight.grad.mul_(keep)
    optimizer.step()
    model[2].weight.data.mul_(keep)
prune.remove(model[0], "weight")
assert loss < 0.2 and (model[0].weight == 0).float().mean() > 0.4
