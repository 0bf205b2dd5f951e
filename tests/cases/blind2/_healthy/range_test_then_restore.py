"""A learning-rate search trains throwaway copies, and the real run then starts from the untouched model."""

import copy

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


def train(model, rate, steps):
    optimizer = torch.optim.SGD(model.parameters(), lr=rate)
    for _ in range(steps):
        optimizer.zero_grad()
        F.mse_loss(model(x), y).backward()
        optimizer.step()
    return score(model)


@torch.inference_mode()
def score(model):
    return F.mse_loss(model(x), y).item()


x = torch.randn(64, 6)
y = x[:, :2] - x[:, 2:4]
model = nn.Sequential(nn.Linear(6, 12), nn.Tanh(), nn.Linear(12, 2))
before = score(model)
trials = {rate: train(copy.deepcopy(model), rate, 4) for rate in (0.0, 1e-3, 1e-2, 1e-1)}
best = min(trials, key=trials.get)
after = train(model, best, 20)
print(f"rate {best}: {before:.3f} -> {after:.3f}")
assert after < before
