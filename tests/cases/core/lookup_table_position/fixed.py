import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

class CalibratedSensor(nn.Module):
    def __init__(self, table):
        super().__init__()
        self.register_buffer("table", table)
        self.locate = nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, 1), nn.Sigmoid())

    def forward(self, readings):
        position = self.locate(readings).squeeze(-1) * (len(self.table) - 2)
        slot = position.long()
        return torch.lerp(self.table[slot], self.table[slot + 1], position - slot)

def run_epoch(model, batches, optimizer):
    total = 0.0
    for readings, measured in batches:
        optimizer.zero_grad()
        loss = F.smooth_l1_loss(model(readings), measured)
        total += loss.item()
        loss.backward()
        optimizer.step()
    return total / len(batches)

readings = torch.randn(96, 4)
measured = torch.sigmoid(readings[:, 0] - readings[:, 1]) ** 2
batches = list(zip(readings.split(32), measured.split(32), strict=False))
model = CalibratedSensor(torch.linspace(0, 1, 200) ** 2)
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
for epoch in range(8):
    print(epoch, run_epoch(model, batches, optimizer))

assert all(p.grad is not None and p.grad.abs().sum() > 0 for p in model.parameters())
