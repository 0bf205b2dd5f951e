import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
encoder, head = nn.Sequential(nn.Linear(6, 8), nn.Tanh()), nn.Linear(8, 1)
optimizer = torch.optim.Adam([*encoder.parameters(), *head.parameters()], lr=0.03)
x = torch.randn(32, 6)
for _ in range(25):
    optimizer.zero_grad()
    with torch.no_grad():
        cached = torch.cat([encoder(chunk) for chunk in x.split(8)])
    cached.requires_grad_()
    loss = F.mse_loss(head(cached), x[:, :1])
    loss.backward()
    for chunk, grad in zip(x.split(8), cached.grad.split(8), strict=True):
        encoder(chunk).backward(grad)
    optimizer.step()
assert loss < 0.1
