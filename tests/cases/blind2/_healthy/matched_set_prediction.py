"""The assignment is found in NumPy from a detached cost, and the loss then indexes the tracked cost."""

import numpy as np
import torch
from torch import nn

torch.manual_seed(0)


def greedy_match(cost):
    cost = cost.detach().numpy().copy()
    rows, columns = [], []
    for _ in range(cost.shape[1]):
        row, column = np.unravel_index(cost.argmin(), cost.shape)
        rows.append(int(row))
        columns.append(int(column))
        cost[row, :] = np.inf
        cost[:, column] = np.inf
    return rows, columns


detector = nn.Sequential(nn.Linear(6, 24), nn.ReLU(), nn.Linear(24, 8), nn.Unflatten(1, (4, 2)))
optimizer = torch.optim.Adam(detector.parameters(), lr=0.02)
scenes = torch.randn(6, 6)
history = []
for step in range(15):
    loss = 0
    for guesses, objects in zip(detector(scenes), scenes.view(6, 3, 2)):
        cost = (guesses[:, None] - objects[None]).abs().sum(-1)
        loss += cost[greedy_match(cost)].mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
assert history[-1] < history[0]
