import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Quantiser(nn.Module):
    def forward(self, code):
        scaled = code * 8
        return (scaled + (torch.round(scaled) - scaled).detach()) / 8


codec = nn.Sequential(
    nn.Conv2d(1, 4, 2, stride=2), nn.GELU(), Quantiser(), nn.ConvTranspose2d(4, 1, 2, stride=2)
)
optimizer = torch.optim.AdamW(codec.parameters(), lr=0.01)
images = torch.rand(8, 1, 8, 8)
for _ in range(12):
    optimizer.zero_grad()
    F.l1_loss(codec(images), images).backward()
    optimizer.step()
assert codec[0].weight.grad.any()
