import torch
from torch import nn

torch.manual_seed(0)


class WeightedLoss(nn.Module):
    def __init__(self):
        super().__init__()
        self.each = nn.BCEWithLogitsLoss(reduction="none")

    def forward(self, logits, clicked, weight):
        return self.each(logits, clicked) * weight


model, criterion = nn.Linear(7, 1), WeightedLoss()
optimizer = torch.optim.Adagrad(model.parameters(), lr=0.1)
for _ in range(5):
    x = torch.randn(12, 7)
    loss = criterion(model(x)[:, 0], (x[:, 0] > 0).float(), torch.rand(12))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
