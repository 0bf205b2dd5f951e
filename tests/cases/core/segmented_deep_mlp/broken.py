import torch
from torch import nn
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)


class DeepMLP(nn.Module):
    def __init__(self, width=12, depth=4):
        super().__init__()
        self.enter, self.leave = nn.Linear(5, width), nn.Linear(width, 1)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(width, width), nn.ReLU(inplace=True), nn.Linear(width, width))
            for _ in range(depth))

    def forward(self, x, save_memory=True):
        x = self.enter(x)
        for block in self.blocks:
            if save_memory:
                x = checkpoint(lambda h: h + block(h), x, use_reentrant=False)
            else:
                x = x + block(x)
        return self.leave(x).squeeze(1)


inputs = torch.randn(64, 5)
targets = inputs[:, 0] * inputs[:, 1]
targets -= targets.mean()
model = DeepMLP()
optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)

history = []
for _epoch in range(12):
    optimizer.zero_grad()
    loss = F.mse_loss(model(inputs), targets)
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"loss {history[0]:.3f} -> {history[-1]:.3f}")
