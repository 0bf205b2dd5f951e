import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Mixer(nn.Module):
    def __init__(self, tokens, width):
        super().__init__()
        self.norm1 = nn.LayerNorm(width)
        self.across = nn.Linear(tokens, tokens)
        self.norm2 = nn.LayerNorm(width)
        self.within = nn.Linear(width, width)

    def forward(self, x):
        x = x + self.across(self.norm1(x).mT).mT
        return x + self.within(self.norm2(x))


model = Mixer(5, 8)
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
x = torch.randn(12, 5, 8)
for _ in range(12):
    optimizer.zero_grad()
    F.mse_loss(model(x), x.roll(1, 1)).backward()
    optimizer.step()
assert model.norm2.weight.grad is not None
