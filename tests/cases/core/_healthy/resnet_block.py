import torch
from torch import nn
import torch.nn.functional as F

torch.manual_seed(0)


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.conv1, self.norm1 = nn.Conv2d(width, width, 3, padding=1, bias=False), nn.BatchNorm2d(width)
        self.conv2, self.norm2 = nn.Conv2d(width, width, 3, padding=1, bias=False), nn.BatchNorm2d(width)
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x):
        out = self.relu(self.norm1(self.conv1(x)))
        out = self.norm2(self.conv2(out))
        out += x
        return self.relu(out)


model = nn.Sequential(
    nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(inplace=True), Block(8), Block(8),
    nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(32, 16), nn.Dropout(0.1, inplace=True),
    nn.ReLU(inplace=True), nn.Linear(16, 3))
optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
labels = torch.arange(12) % 3
images = torch.randn(12, 3, 8, 8)
images[torch.arange(12), labels] += 1.0

history = []
for _step in range(20):
    optimizer.zero_grad()
    # Two forward passes update the BatchNorm statistics twice before one backward.
    loss = F.cross_entropy(model(images), labels)
    loss += F.cross_entropy(model(images.flip(3)), labels)
    loss.backward()
    optimizer.step()
    history.append(loss.detach())
assert all(p.grad.isfinite().all() and p.grad.any() for p in model.parameters())
assert history[-1] < 0.5 * history[0]
