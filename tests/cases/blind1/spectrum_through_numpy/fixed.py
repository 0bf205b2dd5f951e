import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


def magnitudes(signal):
    return torch.fft.rfft(signal, dim=-1).abs()


class Vibration(nn.Module):
    def __init__(self):
        super().__init__()
        self.filter = nn.Conv1d(1, 2, 5, padding=2)
        self.decide = nn.Linear(2 * 9, 3)

    def forward(self, x):
        return self.decide(magnitudes(self.filter(x)).flatten(1))


model = Vibration()
optimizer = torch.optim.RMSprop(model.parameters(), lr=0.005)
x, y = torch.randn(24, 1, 16), torch.randint(3, (24,))
for _ in range(10):
    optimizer.zero_grad()
    F.cross_entropy(model(x), y).backward()
    optimizer.step()
assert model.filter.weight.grad is not None
