"""The head is replaced by a wider one for new classes, its old rows are copied over, and the optimizer is rebuilt."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


def widen(head, extra):
    wider = nn.Linear(head.in_features, head.out_features + extra)
    wider.weight.data[: head.out_features] = head.weight.data
    wider.bias.data[: head.out_features] = head.bias.data
    return wider


def learn(model, classes):
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    x = torch.randn(64, 6)
    losses = []
    for _ in range(12):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), x[:, :classes].argmax(1))
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


model = nn.Sequential(nn.Linear(6, 16), nn.ReLU(), nn.Linear(16, 2))
stages = [learn(model, 2)]
for classes in (4, 6):
    model[2] = widen(model[2], 2)
    stages.append(learn(model, classes))
assert all(losses[-1] < losses[0] for losses in stages)
