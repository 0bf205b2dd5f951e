"""A one-hot choice made with argmax passes its gradient straight through to the soft sample."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Selector(nn.Module):
    def __init__(self, columns, picks):
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(picks, columns))

    def forward(self, x):
        soft = F.gumbel_softmax(self.logits, tau=1.0)
        hard = torch.zeros_like(soft).scatter_(1, soft.argmax(1, keepdim=True), 1.0)
        return x @ (hard - soft.detach() + soft).T


model = nn.Sequential(Selector(4, 2), nn.Linear(2, 1))
optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
x = torch.randn(96, 4)
y = 2 * x[:, 2:3]
history = []
for step in range(80):
    loss = F.mse_loss(model(x), y)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
assert sum(history[-10:]) < sum(history[:10])
