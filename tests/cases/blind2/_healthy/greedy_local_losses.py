"""Each block trains on its own auxiliary loss, with its input detached from the block before."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class LocalBlock(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(inputs, 16), nn.ReLU(inplace=True))
        self.probe = nn.Linear(16, 3)

    def forward(self, x, labels):
        hidden = self.body(x)
        return hidden.detach(), F.cross_entropy(self.probe(hidden), labels)


blocks = [LocalBlock(8), LocalBlock(16), LocalBlock(16)]
optimizers = [torch.optim.Adam(block.parameters(), lr=0.02) for block in blocks]
x = torch.randn(64, 8)
labels = x[:, :3].argmax(1)
history = []
for step in range(20):
    hidden = x
    for block, optimizer in zip(blocks, optimizers):
        hidden, loss = block(hidden, labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    history.append(loss.item())
assert history[-1] < history[0]
