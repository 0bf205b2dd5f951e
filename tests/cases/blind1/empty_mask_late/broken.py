import torch
from torch import nn

torch.manual_seed(0)


def masked_error(predicted, depth):
    valid = (depth > 0).float()
    total = ((predicted - depth).abs() * valid).sum()
    return total / valid.sum()


def frames(count):
    for number in range(count):
        image = torch.rand(2, 1, 6, 6)
        sensor_on = number != 73
        yield image, (image * 4 - 1).relu() * sensor_on


net = nn.Conv2d(1, 1, 3, padding=1)
optimizer = torch.optim.Adam(net.parameters(), lr=0.01)
for image, depth in frames(80):
    optimizer.zero_grad()
    masked_error(net(image), depth).backward()
    optimizer.step()
