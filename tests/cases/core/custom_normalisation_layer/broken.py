import torch
from torch import nn
import torch.nn.functional as F

torch.manual_seed(0)


class MeanOnlyNorm(nn.Module):
    def __init__(self, width, momentum=0.1):
        super().__init__()
        self.momentum = momentum
        self.shift = nn.Parameter(torch.zeros(width))
        self.register_buffer("running_mean", torch.zeros(width))
        self.register_buffer("batches_seen", torch.zeros((), dtype=torch.long))

    def forward(self, x):
        if not self.training:
            return x - self.running_mean + self.shift
        mean = x.mean(0)
        self.batches_seen += 1
        self.running_mean = (1 - self.momentum) * self.running_mean + self.momentum * mean
        return x - mean + self.shift


def sample(count):
    points = torch.randn(count, 8) + 2
    return points, (points[:, 0] > points[:, 1]).long()


model = nn.Sequential(nn.Linear(8, 32, bias=False), MeanOnlyNorm(32), nn.ReLU(inplace=True), nn.Linear(32, 2))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

for _step in range(60):
    points, labels = sample(32)
    loss = F.cross_entropy(model(points), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

with torch.no_grad():
    points, labels = sample(200)
    accuracy = (model.eval()(points).argmax(1) == labels).float().mean().item()
print(f"accuracy {accuracy:.2f}")
