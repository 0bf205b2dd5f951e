import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
model = nn.Linear(5, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
x = torch.randn(88, 5)
batches = list(zip(x.split(8), x.sum(1, keepdim=True).split(8), strict=True))
for _ in range(10):
    optimizer.zero_grad()  # drops the last three batches, which make no full step
    for number, (inputs, targets) in enumerate(batches, 1):
        loss = F.mse_loss(model(inputs), targets)
        (loss / 4).backward()
        if number % 4 == 0:
            nn.utils.clip_grad_norm_(model.parameters(), 5.0)
            optimizer.step()
            optimizer.zero_grad()
assert loss < 0.1
