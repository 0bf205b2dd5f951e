import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.block = nn.Sequential(nn.Linear(8, 24), nn.GELU(), nn.Dropout(0.2), nn.Linear(24, 12))
        self.head = nn.Linear(12, 3)

    def forward(self, x):
        return self.head(checkpoint(self.block, x, use_reentrant=False))


@torch.no_grad()
def clean_accuracy(model, x, y):
    model.eval()
    return (model(x).argmax(1) == y).float().mean().item()


x = torch.randn(64, 8)
y = x[:, :3].argmax(1)
model, history = Network(), []
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for step in range(1, 16):
    model.train()
    loss = F.cross_entropy(model(x), y)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 5 == 0:
        print(f"step {step} accuracy {clean_accuracy(model, x, y):.2f}")
    history.append(loss.item())
assert history[-1] < history[0]
