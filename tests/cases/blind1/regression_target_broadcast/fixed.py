import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
x = torch.randn(50, 3)
price = x @ torch.tensor([2.0, -1.0, 0.5])
model = nn.Linear(3, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(40):
    optimizer.zero_grad()
    loss = F.mse_loss(model(x).squeeze(1), price)
    loss.backward()
    optimizer.step()
assert loss < 0.1
