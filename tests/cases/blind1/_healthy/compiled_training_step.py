import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(4, 8), nn.GELU(), nn.Linear(8, 1))
fast = torch.compile(model, backend="aot_eager", fullgraph=True)
optimizer = torch.optim.AdamW(model.parameters(), lr=0.03)
x = torch.randn(32, 4)
for _ in range(50):
    optimizer.zero_grad()
    loss = F.mse_loss(fast(x), x[:, :1])
    loss.backward()
    optimizer.step()
assert loss < 0.1
