"""A hook zeroes the gradient of the old vocabulary's rows, so that only the new tokens move."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

OLD, NEW = 20, 4
embedding = nn.Embedding(OLD + NEW, 8)
reader = nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 4)).requires_grad_(False)
original = embedding.weight.detach().clone()


def keep_old_rows(grad):
    grad = grad.clone()
    grad[:OLD] = 0
    return grad


embedding.weight.register_hook(keep_old_rows)
optimizer = torch.optim.Adam(embedding.parameters(), lr=0.1)
concepts = torch.randint(NEW, (32,))
prompts = torch.cat([torch.randint(OLD, (32, 2)), OLD + concepts[:, None]], dim=1)
history = []
for step in range(20):
    loss = F.cross_entropy(reader(embedding(prompts).mean(1)), concepts)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
assert history[-1] < history[0] and torch.equal(embedding.weight[:OLD], original[:OLD])
