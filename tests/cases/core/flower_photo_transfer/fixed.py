import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

class PhotoNet(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(inplace=True), nn.AdaptiveAvgPool2d(2), nn.Flatten())
        self.classifier = nn.Linear(32, classes)

    def forward(self, x):
        return self.classifier(self.features(x))

pretrained = PhotoNet(10).state_dict()
model = PhotoNet(10)
model.load_state_dict(pretrained)
for param in model.features.parameters():
    param.requires_grad = False
model.classifier = nn.Linear(32, 3)

species = torch.arange(24) % 3
photos = 0.3 * torch.randn(24, 3, 8, 8) + F.one_hot(species)[:, :, None, None]
optimizer = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], lr=0.2)

for epoch in range(6):
    for x, y in zip(photos.split(8), species.split(8), strict=False):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
    print(epoch, loss.item())

assert loss.item() < 1.0 and torch.equal(model.features[0].weight, pretrained["features.0.weight"])
