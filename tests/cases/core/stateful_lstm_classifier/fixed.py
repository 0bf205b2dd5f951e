import torch
from torch import nn
import torch.nn.functional as F

torch.manual_seed(0)


class SignalClassifier(nn.Module):
    def __init__(self, channels, width):
        super().__init__()
        self.lstm = nn.LSTM(channels, width, batch_first=True)
        self.head = nn.Linear(width, 1)
        self.memory = None

    def reset(self):
        self.memory = None

    def forward(self, segment):
        states, memory = self.lstm(segment, self.memory)
        self.memory = tuple(part.detach() for part in memory)
        return self.head(states[:, -1]).squeeze(1)


recordings = torch.randn(8, 24, 5)
labels = (torch.arange(8) % 2).float()
recordings += labels.view(-1, 1, 1)
model = SignalClassifier(5, 12)
optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)

history = []
for _epoch in range(4):
    model.reset()
    total = 0.0
    for segment in recordings.split(6, dim=1):
        optimizer.zero_grad()
        loss = F.binary_cross_entropy_with_logits(model(segment), labels)
        loss.backward()
        optimizer.step()
        total += loss.item()
    history.append(total)
print(f"loss {history[0]:.3f} -> {history[-1]:.3f}")
assert history[-1] < history[0]
assert all(p.grad.isfinite().all() and p.grad.any() for p in model.parameters())
