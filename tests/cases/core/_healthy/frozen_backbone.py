import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.backbone = nn.Sequential(nn.Conv2d(3, 12, 3), nn.BatchNorm2d(12), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.head = nn.Linear(12, 100)

    def forward(self, images):
        with torch.no_grad():
            features = self.backbone(images)
        return self.head(features)

@torch.inference_mode()
def accuracy(model, images, labels):
    return (model(images).argmax(dim=1) == labels).float().mean().item()

labels = torch.arange(60) % 3
images = 0.5 * torch.randn(60, 3, 8, 8) + 2 * F.one_hot(labels, 3)[:, :, None, None]

model = Classifier()
for parameter in model.parameters():
    parameter.requires_grad = False
model.head = nn.Linear(12, 3)
model.backbone.eval()
kept = model.backbone[0].weight.clone()
optimizer = torch.optim.Adam(model.parameters(), lr=0.05)

for _epoch in range(10):
    for x, y in zip(images.split(20), labels.split(20), strict=False):
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        optimizer.step()
    score = accuracy(model, images, labels)

assert score > 0.9 and torch.equal(kept, model.backbone[0].weight)
