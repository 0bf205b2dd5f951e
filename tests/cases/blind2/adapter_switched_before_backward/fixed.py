import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)


class DomainBlock(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(10, 10)
        self.scales = nn.Parameter(torch.tensor([[0.5], [1.5]]).repeat(1, 10))
        self.domain = 0

    def compute(self, x, domain):
        return torch.tanh(self.linear(x) * self.scales[domain])

    def forward(self, x):
        return checkpoint(self.compute, x, self.domain, use_reentrant=True)


block = DomainBlock()
model = nn.Sequential(nn.Linear(5, 10), block, nn.Linear(10, 2))
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
domains = [torch.randn(32, 5), 2 * torch.randn(32, 5)]
history = []
for step in range(15):
    loss = 0.0
    for index, x in enumerate(domains):
        block.domain = index
        loss = loss + F.cross_entropy(model(x), (x[:, 0] > 0).long())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"joint loss {history[0]:.3f} -> {history[-1]:.3f}")
assert history[-1] < history[0] and block.scales.grad[0].any()
