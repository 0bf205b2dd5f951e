import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

class SmallNet(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, stride=2), nn.SiLU(), nn.Conv2d(8, 16, 3), nn.SiLU())
        self.classifier = nn.Linear(16, classes)

    def forward(self, images):
        return self.classifier(self.stem(images).mean(dim=(2, 3)))

def prepare_for_transfer(model):
    for parameter in model.parameters():
        parameter.requires_grad = False
    model.classifier.requires_grad = True
    return model

def accuracy(model, images, labels):
    with torch.no_grad():
        return (model(images).argmax(dim=1) == labels).float().mean().item()

images, labels = torch.randn(40, 3, 12, 12), torch.randint(20, (40,))
model = prepare_for_transfer(SmallNet(classes=20))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
for _epoch in range(4):
    print("accuracy", accuracy(model, images, labels))
    for x, y in zip(images.split(20), labels.split(20), strict=False):
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        optimizer.step()
