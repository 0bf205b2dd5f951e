import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


def make_model():
    return nn.Sequential(nn.Linear(6, 8), nn.ReLU(), nn.Linear(8, 1))


x = torch.randn(60, 6)
y = x[:, :1] - x[:, 1:2]
model = make_model()
optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
scores = []
for fold in range(3):
    held = torch.arange(60) % 3 == fold
    if fold:
        model = make_model()
    for _ in range(25):
        model.zero_grad()
        F.mse_loss(model(x[~held]), y[~held]).backward()
        optimizer.step()
    with torch.no_grad():
        scores.append(F.mse_loss(model(x[held]), y[held]).item())
