import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
model = nn.Linear(3, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
skipped = 0
for step in range(30):
    x = torch.randn(16, 3)
    y = x.sum(1, keepdim=True)
    if step % 7 == 3:
        y[0] = float("nan")
    F.mse_loss(model(x), y).backward()
    if nn.utils.clip_grad_norm_(model.parameters(), 10.0).isfinite():
        optimizer.step()
    else:
        skipped += 1
    optimizer.zero_grad()
assert skipped == 4 and torch.allclose(model.weight, torch.ones(1, 3), atol=0.1)
