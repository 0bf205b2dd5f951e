import torch
from torch import nn

torch.manual_seed(0)


class PinballLoss(nn.Module):
    def __init__(self, quantiles):
        super().__init__()
        self.register_buffer("quantiles", torch.tensor(quantiles))

    def forward(self, predicted, actual):
        error = actual[:, None] - predicted
        losses = torch.maximum(self.quantiles * error, (self.quantiles - 1) * error)
        return losses.mean(dim=0)


weather = torch.randn(100, 4)
load = weather[:, 0] + 0.4 * torch.randn(100)
model = nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Linear(16, 3))
criterion = PinballLoss([0.1, 0.5, 0.9])
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
history = []
for epoch in range(20):
    optimizer.zero_grad()
    loss = criterion(model(weather), load)
    loss.backward()
    optimizer.step()
    history.append(loss.item())
with torch.no_grad():
    low, _, high = model(weather).unbind(1)
print(f"coverage {((low < load) & (load < high)).float().mean():.2f}")
