from collections import deque

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class CrossBatchLoss(nn.Module):
    def __init__(self, batches=3, temperature=0.2):
        super().__init__()
        self.bank = deque(maxlen=batches)
        self.temperature = temperature

    def forward(self, queries, keys):
        candidates = torch.cat([keys, *self.bank])
        logits = queries @ candidates.T / self.temperature
        self.bank.append(keys.detach())
        return F.cross_entropy(logits, torch.arange(len(queries)))


def embed(net, products):
    return F.normalize(net(products + 0.1 * torch.randn_like(products)), dim=1)


net = nn.Sequential(nn.Linear(10, 20), nn.ReLU(), nn.Linear(20, 8))
criterion = CrossBatchLoss()
optimizer = torch.optim.Adam(net.parameters(), lr=5e-3)
catalogue = torch.randn(96, 10)
history = []
for epoch in range(6):
    for products in catalogue.split(16):
        loss = criterion(embed(net, products), embed(net, products))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    history.append(loss.item())
print(f"contrastive loss {history[-1]:.3f}")
assert history[-1] < history[0]
