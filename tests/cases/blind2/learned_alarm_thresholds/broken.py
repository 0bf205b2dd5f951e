import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

torch.manual_seed(0)


class RuleModel(nn.Module):
    """A weighted vote of rules of the form 'reading above threshold'."""

    def __init__(self, sensors):
        super().__init__()
        self.thresholds = nn.Parameter(torch.zeros(sensors))
        self.vote = nn.Linear(sensors, 1)

    def forward(self, readings):
        fired = (readings > self.thresholds).type_as(readings)
        return self.vote(fired).squeeze(-1)


readings = torch.randn(128, 4)
alarms = ((readings > 0.8).sum(1) >= 1).float()
loader = DataLoader(TensorDataset(readings, alarms), batch_size=32, shuffle=True)
model = RuleModel(4)
criterion = nn.BCEWithLogitsLoss()
optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
history = []
for epoch in range(8):
    running = 0.0
    for batch, target in loader:
        optimizer.zero_grad()
        loss = criterion(model(batch), target)
        loss.backward()
        optimizer.step()
        running += loss.item()
    history.append(running / len(loader))
print("thresholds", model.thresholds.tolist())
