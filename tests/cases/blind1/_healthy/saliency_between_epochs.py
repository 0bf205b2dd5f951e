import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 3))
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
x = torch.randn(30, 8)
maps = []
for _ in range(6):
    for batch in x.split(10):
        optimizer.zero_grad()
        F.cross_entropy(model(batch), batch[:, :3].argmax(1)).backward()
        optimizer.step()
    sample = x[:1].clone().requires_grad_()
    scores = model(sample)[0]
    for score in scores:
        model.zero_grad()
        sample.grad = None
        score.backward(retain_graph=True)
        maps.append(sample.grad.abs())
assert all(saliency.any() for saliency in maps)
