import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Block(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.conv = nn.Conv2d(channels, channels, 3, padding=1)
        self.gamma = nn.Parameter(torch.full((1, channels, 1, 1), 0.1))

    def forward(self, x):
        return x + self.gamma * self.conv(x)


net = nn.Sequential(Block(3), Block(3))
optimizer = torch.optim.Adam(net.parameters(), lr=0.01)
clean = torch.rand(4, 3, 6, 6)
for _ in range(10):
    optimizer.zero_grad()
    F.mse_loss(net(clean + 0.2 * torch.randn_like(clean)), clean).backward()
    optimizer.step()
assert (net[0].gamma != 0.1).any()
