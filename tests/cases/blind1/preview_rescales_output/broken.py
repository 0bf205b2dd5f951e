import torch
from torch import nn

torch.manual_seed(0)
generator = nn.Sequential(nn.Linear(4, 16), nn.Tanh())
optimizer = torch.optim.SGD(generator.parameters(), lr=0.5)
codes = torch.randn(10, 4)
targets = torch.tanh(codes @ torch.randn(4, 16) / 2)


def preview(images):
    pixels = images.detach().numpy()
    pixels *= 3
    return pixels.round().astype("int8")


frames = []
for _ in range(30):
    images = generator(codes)
    loss = (images - targets).square().mean()
    frames.append(preview(images))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
