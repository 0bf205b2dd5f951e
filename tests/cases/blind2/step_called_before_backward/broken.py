import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

torch.manual_seed(0)


class Autoencoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.encode = nn.Sequential(nn.Linear(12, 8), nn.ReLU(), nn.Linear(8, 3))
        self.decode = nn.Sequential(nn.Linear(3, 8), nn.ReLU(), nn.Linear(8, 12))

    def forward(self, x):
        return self.decode(self.encode(x))


def run_epoch(model, loader, optimizer):
    losses = []
    for (batch,) in loader:
        loss = F.mse_loss(model(batch), batch)
        optimizer.step()
        optimizer.zero_grad()
        loss.backward()
        losses.append(loss.item())
    return float(np.mean(losses))


telemetry = torch.randn(96, 3) @ torch.randn(3, 12)
loader = DataLoader(TensorDataset(telemetry), batch_size=24, shuffle=True)
model = Autoencoder()
optimizer = torch.optim.NAdam(model.parameters(), lr=0.01)
history = [run_epoch(model, loader, optimizer) for _ in range(6)]
print(f"reconstruction error {history[-1]:.3f}")
