import torch
from torch import nn
import torch.nn.functional as F

torch.manual_seed(0)


class CrossingNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk = nn.Sequential(nn.Conv2d(3, 6, 3, stride=2), nn.ReLU6(inplace=True), nn.Flatten())
        self.light, self.direction = nn.Linear(6 * 7 * 7, 3), nn.Linear(6 * 7 * 7, 2)

    def loss(self, images, lights, directions):
        features = self.trunk(images)
        total = F.cross_entropy(self.light(features), lights)
        total += F.mse_loss(self.direction(features), directions)
        return total


def make_batch(count):
    lights = torch.randint(3, (count,))
    images = 0.3 * torch.randn(count, 3, 16, 16)
    images[torch.arange(count), lights] += 1.0
    return images, lights, images[:, :2].mean((2, 3))


model = CrossingNet()
optimizer = torch.optim.Adam(model.parameters(), lr=2e-3)
held_out = make_batch(32)
curves = {"train": [], "validation": []}

for _step in range(40):
    model.train()
    loss = model.loss(*make_batch(16))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    curves["train"].append(loss.item())

    model.eval()
    with torch.no_grad():
        validation_loss = model.loss(*held_out)
    curves["validation"].append(validation_loss.item())
print(f"validation loss {curves['validation'][0]:.3f} -> {curves['validation'][-1]:.3f}")
assert curves["validation"][-1] < curves["validation"][0] and validation_loss.grad_fn is None
assert all(p.grad.isfinite().all() and p.grad.any() for p in model.parameters())
