import torch
from torch import nn
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.net = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(inplace=True), nn.Dropout(0.2),
            nn.Linear(2 * width, width), nn.Dropout(0.1, inplace=True))

    def forward(self, x):
        # Stochastic depth from torch's own generator, which checkpoint replays.
        keep = (torch.rand(len(x), 1) > 0.1).float()
        out = self.net(x) * keep
        out += x
        return out


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.enter, self.leave = nn.Linear(6, 16), nn.Linear(16, 3)
        self.blocks = nn.ModuleList(Block(16) for _ in range(3))

    def forward(self, x, save_memory=True):
        x = self.enter(x)
        for block in self.blocks:
            x = checkpoint(block, x, use_reentrant=False) if save_memory else block(x)
        return self.leave(x)


model = Net()
optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
points = torch.randn(64, 6)
labels = points[:, :3].argmax(1)


def gradients(save_memory):
    torch.manual_seed(1)
    return torch.autograd.grad(F.cross_entropy(model(points, save_memory), labels), list(model.parameters()))


history = []
for _step in range(25):
    optimizer.zero_grad()
    loss = F.cross_entropy(model(points), labels)
    loss.backward()
    optimizer.step()
    history.append(loss.item())
assert all(torch.allclose(a, b, atol=1e-6) for a, b in zip(gradients(True), gradients(False), strict=False))
assert history[-1] < 0.5 * history[0]
