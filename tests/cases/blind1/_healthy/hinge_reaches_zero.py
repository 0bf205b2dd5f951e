import torch
from torch import nn

torch.manual_seed(0)
x = torch.randn(30, 2)
side = torch.where(x[:, 0] > 0, 1.0, -1.0)
x[:, 0] += 2 * side
machine = nn.Linear(2, 1)
optimizer = torch.optim.SGD(machine.parameters(), lr=0.5)
for _ in range(60):
    optimizer.zero_grad()
    loss = (1 - side * machine(x)[:, 0]).clamp(min=0).mean()
    loss.backward()
    optimizer.step()
assert loss == 0 and not machine.weight.grad.any()
