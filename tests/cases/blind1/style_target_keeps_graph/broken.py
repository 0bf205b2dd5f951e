import torch
from torch import nn

torch.manual_seed(0)
extractor = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Conv2d(4, 4, 3))


def gram(image):
    maps = extractor(image).flatten(2)
    return maps @ maps.mT / maps.shape[-1]


style = gram(torch.rand(1, 3, 10, 10))
canvas = torch.rand(1, 3, 10, 10, requires_grad=True)
optimizer = torch.optim.Adam([canvas], lr=0.05)
for _ in range(8):
    optimizer.zero_grad()
    loss = (gram(canvas) - style).square().sum()
    loss.backward()
    optimizer.step()
