import random

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)
random.seed(0)


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.frame = nn.Sequential(nn.Linear(4, 8), nn.Tanh())
        self.out = nn.Linear(8, 1)

    def crop_and_encode(self, clip, length):
        return self.frame(clip[:, :length]).mean(1)

    def forward(self, clip):
        length = random.randint(5, 40)
        return self.out(checkpoint(self.crop_and_encode, clip, length, use_reentrant=False))


model = Encoder()
optimizer = torch.optim.Adam(model.parameters())
for _ in range(4):
    optimizer.zero_grad()
    model(torch.randn(3, 40, 4)).square().mean().backward()
    optimizer.step()
assert model.frame[0].weight.grad.any()
