import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


def augmented_batches(images, labels, size):
    for index in torch.randperm(len(images)).split(size):
        with torch.no_grad():
            batch = images[index]
            if torch.rand(()) < 0.5:
                batch = batch.flip(-1)
            batch = batch + 0.05 * torch.randn_like(batch)
        yield batch, labels[index]


def train_epoch(model, optimizer, images, labels):
    total = 0.0
    for batch, target in augmented_batches(images, labels, 16):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(batch), target)
        loss.backward()
        optimizer.step()
        total += loss.item() * len(batch)
    return total / len(images)


labels = torch.randint(2, (64,))
images = torch.randn(64, 1, 8, 8) + labels.view(-1, 1, 1, 1)
model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(144, 2))
optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
history = [train_epoch(model, optimizer, images, labels) for _ in range(5)]
print("losses", [round(value, 3) for value in history])
assert history[-1] < history[0]
