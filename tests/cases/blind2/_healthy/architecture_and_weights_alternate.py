"""Weights and mixing logits train on different splits, and each optimizer clears what the other's pass left behind."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class MixedLayer(nn.Module):
    def __init__(self):
        super().__init__()
        self.choices = nn.ModuleList(nn.Sequential(nn.Linear(4, 8), act) for act in (nn.ReLU(), nn.Tanh()))
        self.out = nn.Linear(8, 1)

    def forward(self, x, logits):
        return self.out(sum(w * choice(x) for w, choice in zip(logits.softmax(0), self.choices)))


model = MixedLayer()
logits = torch.zeros(2, requires_grad=True)
weight_optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
search_optimizer = torch.optim.Adam([logits], lr=0.05)
train, valid = torch.randn(2, 48, 4)
history = []
for step in range(20):
    for optimizer, x in ((search_optimizer, valid), (weight_optimizer, train)):
        optimizer.zero_grad()
        loss = F.mse_loss(model(x, logits), x[:, :1].abs())
        loss.backward()
        optimizer.step()
    history.append(loss.item())
assert history[-1] < history[0] and logits.any()
