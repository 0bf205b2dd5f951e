import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

class LoRALinear(nn.Module):
    def __init__(self, base, rank, alpha=4.0):
        super().__init__()
        self.base = base.requires_grad_(False)
        self.A = nn.Parameter(torch.randn(rank, base.in_features) / base.in_features ** 0.5)
        self.B = nn.Parameter(torch.zeros(base.out_features, rank))
        self.scale = alpha / rank

    def forward(self, x):
        return self.base(x) + self.scale * F.linear(F.linear(x, self.A), self.B)

pretrained = nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.Linear(16, 4))
inputs = torch.randn(64, 8)
targets = pretrained(inputs).detach() + inputs[:, :1] * torch.tensor([1.0, -1.0, 0.5, 0.0])

model = nn.Sequential(LoRALinear(pretrained[0], rank=2), nn.GELU(), LoRALinear(pretrained[2], rank=2))
adapters = [p for p in model.parameters() if p.requires_grad]
start = [p.detach().clone() for p in adapters]
optimizer = torch.optim.Adam(adapters, lr=0.02)

losses = []
for _step in range(40):
    loss = F.mse_loss(model(inputs), targets)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.item())

assert losses[-1] < 0.3 * losses[0] and all(not torch.equal(p, s) for p, s in zip(adapters, start, strict=False))
