import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
model = nn.Linear(5, 4)
optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
x = torch.randn(24, 5)
allowed = torch.tensor([True, True, False, True])
measured = x[:, :4].masked_fill(torch.rand(24, 4) < 0.3, float("nan"))
for _ in range(15):
    out = model(x)
    known = ~measured.isnan()
    logits = out.masked_fill(~allowed, float("-inf"))
    loss = F.cross_entropy(logits, (x[:, 0] > 0).long()) + F.mse_loss(out[known], measured[known])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
assert model.weight.isfinite().all()
