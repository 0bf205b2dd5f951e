import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class ConditionedFilter(nn.Module):
    def __init__(self):
        super().__init__()
        self.hyper = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 20))
        self.conv = nn.Conv1d(1, 4, 5, padding=2, bias=False)
        self.mix = nn.Conv1d(4, 1, 1)

    def forward(self, signal, settings):
        kernel = self.hyper(settings).view(4, 1, 5)
        self.conv.weight.data = kernel
        return self.mix(self.conv(signal))


def effect(signal, settings):
    return settings[0] * signal + settings[1] * F.pad(signal, (1, -1))


model = ConditionedFilter()
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
presets = torch.tensor([[1.0, 0.2], [0.3, 0.9], [0.7, -0.5]])
signal = torch.randn(8, 1, 32)
history = []
for epoch in range(10):
    total = 0.0
    for settings in presets:
        optimizer.zero_grad()
        loss = F.mse_loss(model(signal, settings), effect(signal, settings))
        loss.backward()
        optimizer.step()
        total += loss.item()
    history.append(total / len(presets))
print(f"error {history[0]:.3f} -> {history[-1]:.3f}")
