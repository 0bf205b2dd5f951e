import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class FocalLoss(nn.Module):
    def __init__(self, gamma):
        super().__init__()
        self.gamma = gamma

    def forward(self, logits, targets):
        entropy = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        confidence = torch.exp(-entropy)
        weight = (1 - confidence).clamp(min=1e-6) ** self.gamma
        return (weight * entropy).mean()


payments = 2 * torch.randn(128, 5)
fraud = (payments[:, 0] > 1.5).float()
model = nn.Sequential(nn.Linear(5, 16), nn.ReLU(), nn.Linear(16, 1), nn.Flatten(0))
criterion = FocalLoss(gamma=0.5)
optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
history = []
for epoch in range(40):
    optimizer.zero_grad()
    loss = criterion(model(payments), fraud)
    loss.backward()
    optimizer.step()
    history.append(loss.item())
    if epoch % 10 == 9:
        print(f"epoch {epoch + 1} focal loss {history[-1]:.4f}")
assert history[-1] < history[0]
