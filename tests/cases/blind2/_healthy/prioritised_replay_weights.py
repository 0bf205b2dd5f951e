"""Per-sample losses are detached into NumPy priorities, and backward gets the importance weights as its vector."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Replay:
    def __init__(self, size):
        self.states = torch.randn(size, 5)
        self.returns = self.states[:, 0] - self.states[:, 1].abs()
        self.priorities = np.ones(size)
        self.rng = np.random.default_rng(0)

    def sample(self, count):
        chances = self.priorities / self.priorities.sum()
        index = self.rng.choice(len(chances), count, p=chances)
        weights = torch.from_numpy(chances[index] ** -0.4).float()
        return index, weights / weights.sum()


replay = Replay(128)
value = nn.Sequential(nn.Linear(5, 16), nn.ReLU(), nn.Linear(16, 1), nn.Flatten(0))
optimizer = torch.optim.Adam(value.parameters(), lr=0.02)
history = []
for update in range(30):
    index, weights = replay.sample(32)
    errors = F.mse_loss(value(replay.states[index]), replay.returns[index], reduction="none")
    replay.priorities[index] = errors.detach().sqrt().numpy() + 0.01
    optimizer.zero_grad()
    errors.backward(weights)
    optimizer.step()
    history.append(errors.mean().item())
assert history[-1] < history[0]
