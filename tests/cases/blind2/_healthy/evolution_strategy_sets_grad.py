"""There is no backward at all: the gradient is estimated from perturbed weights and handed to Adam."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils import parameters_to_vector

torch.manual_seed(0)

policy = nn.Linear(4, 2, bias=False)
optimizer = torch.optim.Adam(policy.parameters(), lr=0.1)
states = torch.randn(128, 4)
best_actions = (states[:, 0] > states[:, 1]).long()


def fitness(flat):
    return (F.linear(states, flat.view(2, 4)).argmax(1) == best_actions).float().mean()


history = []
for generation in range(15):
    with torch.no_grad():
        centre = parameters_to_vector(policy.parameters())
        noise = torch.randn(12, len(centre))
        gains = torch.stack([fitness(centre + 0.2 * n) - fitness(centre - 0.2 * n) for n in noise])
        policy.weight.grad = -(gains @ noise).view_as(policy.weight) / len(noise)
        history.append(fitness(centre).item())
    optimizer.step()
print(f"fitness {history[0]:.2f} -> {history[-1]:.2f}")
assert history[-1] > history[0]
