import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

class Mixture(nn.Module):
    def __init__(self, width=6, experts=8):
        super().__init__()
        self.router = nn.Linear(width, experts, bias=False)
        self.experts = nn.ModuleList(nn.Sequential(nn.Linear(width, 12), nn.GELU(), nn.Linear(12, width)) for _ in range(experts))

    def forward(self, tokens):
        probs = self.router(tokens).softmax(dim=-1)
        weight, choice = probs.topk(2, dim=-1)
        out = torch.zeros_like(tokens)
        for index, expert in enumerate(self.experts):
            rows, slot = torch.where(choice == index)
            if len(rows):
                out.index_add_(0, rows, expert(tokens[rows]) * weight[rows, slot, None])
        load = torch.bincount(choice.flatten(), minlength=len(self.experts))
        balance = len(self.experts) * (load / load.sum() * probs.mean(dim=0)).sum()
        return out, balance, load

model = Mixture()
start = [p.detach().clone() for p in model.parameters()]
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

history, idle_steps = [], 0
for _step in range(60):
    tokens = torch.randn(6, 6)
    out, balance, load = model(tokens)
    fit = F.mse_loss(out, tokens.flip(1))
    optimizer.zero_grad()
    (fit + 0.05 * balance).backward()
    optimizer.step()
    history.append(fit.item())
    idle_steps += bool((load == 0).any())
print(idle_steps, sum(history[:10]), sum(history[-10:]))

assert idle_steps > 0 and all(not torch.equal(p, old) for p, old in zip(model.parameters(), start, strict=False))
assert sum(history[-10:]) < 0.6 * sum(history[:10])
