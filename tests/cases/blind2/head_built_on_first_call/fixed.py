import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class SpectrogramNet(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(1, 4, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten())
        self.classes = classes
        self.fc = None

    def forward(self, x):
        x = self.features(x)
        if self.fc is None:
            self.fc = nn.Linear(x.shape[1], self.classes)
        return self.fc(x)


genres = torch.randint(3, (48,))
clips = torch.randn(48, 1, 10, 12)
clips[torch.arange(48), 0, 3 * genres] += 2
model = SpectrogramNet(3)
with torch.no_grad():
    model(clips[:1])
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
first_head = model.fc.weight.detach().clone()
history = []
for epoch in range(6):
    for x, y in zip(clips.split(16), genres.split(16)):
        model.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
    history.append(loss.item())
    print(f"epoch {epoch}: {history[-1]:.3f}")
assert history[-1] < history[0] and not torch.equal(model.fc.weight, first_head)
