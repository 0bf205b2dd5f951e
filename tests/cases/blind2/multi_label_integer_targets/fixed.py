import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

torch.manual_seed(0)


class TaggedPhotos(Dataset):
    def __init__(self, count=48, tags=4):
        self.features = torch.randn(count, 10)
        self.tags = [[t for t in range(tags) if row[t] > 0] for row in self.features]
        self.tag_count = tags

    def __len__(self):
        return len(self.features)

    def __getitem__(self, index):
        hot = [float(t in self.tags[index]) for t in range(self.tag_count)]
        return {"features": self.features[index], "tags": torch.tensor(hot)}


loader = DataLoader(TaggedPhotos(), batch_size=16)
model = nn.Sequential(nn.Linear(10, 16), nn.ReLU(), nn.Linear(16, 4))
criterion = nn.BCEWithLogitsLoss()
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
history = []
for epoch in range(5):
    for batch in loader:
        optimizer.zero_grad()
        loss = criterion(model(batch["features"]), batch["tags"])
        loss.backward()
        optimizer.step()
    history.append(loss.item())
print(f"loss {history[0]:.3f} -> {history[-1]:.3f}")
assert history[-1] < history[0]
