import copy
import torch
from torch import nn
import torch.nn.functional as F

torch.manual_seed(0)


class Contrast(nn.Module):
    def __init__(self, dim=8, size=32):
        super().__init__()
        self.online = nn.Sequential(nn.Linear(12, 24), nn.ReLU(inplace=True), nn.Linear(24, dim))
        self.target = copy.deepcopy(self.online).requires_grad_(False)
        self.register_buffer("bank", F.normalize(torch.randn(size, dim), dim=1))
        self.register_buffer("cursor", torch.zeros((), dtype=torch.long))

    @torch.no_grad()
    def push(self, keys):
        start = int(self.cursor) % len(self.bank)
        self.bank[start:start + len(keys)] = keys
        self.cursor += len(keys)

    def forward(self, view_a, view_b):
        with torch.no_grad():
            for slow, fast in zip(self.target.parameters(), self.online.parameters(), strict=False):
                slow.lerp_(fast, 0.01)
            keys = F.normalize(self.target(view_b), dim=1)
        queries = F.normalize(self.online(view_a), dim=1)
        positive = (queries * keys).sum(1, keepdim=True)
        negative = queries @ self.bank.detach().T
        logits = torch.cat([positive, negative], dim=1)
        logits /= 0.2
        self.push(keys)
        return logits


model = Contrast()
optimizer = torch.optim.SGD(model.online.parameters(), lr=0.05)
for step in range(6):
    batch = torch.randn(8, 12)
    logits = model(batch + 0.1 * torch.randn(8, 12), batch + 0.1 * torch.randn(8, 12))
    loss = F.cross_entropy(logits, torch.zeros(8, dtype=torch.long))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step} loss {loss.item():.3f}")
