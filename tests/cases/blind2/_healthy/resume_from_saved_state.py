"""Training is saved mid-run and resumed in a new model, whose weights are loaded after its optimizer was built."""

import io

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


def build():
    model = nn.Sequential(nn.Linear(5, 16), nn.ReLU(), nn.Linear(16, 5, bias=False))
    return model, torch.optim.Adam(model.parameters(), lr=0.02)


def train(model, optimizer, data, steps):
    losses = []
    for _ in range(steps):
        loss = F.mse_loss(model(data), data)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.detach())
    return torch.stack(losses), loss


data = torch.randn(48, 5)
model, optimizer = build()
first, last_loss = train(model, optimizer, data, 10)
saved = io.BytesIO()
torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "loss": last_loss}, saved)
saved.seek(0)

state = torch.load(saved)
model, optimizer = build()
model.load_state_dict(state["model"])
optimizer.load_state_dict(state["optimizer"])
second, _ = train(model, optimizer, data, 10)
assert second[-1] < state["loss"] < first[0]
