import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class TwoTasks(nn.Module):
    def __init__(self):
        super().__init__()
        self.shared = nn.Sequential(nn.Linear(6, 16), nn.ELU())
        self.price, self.category = nn.Linear(16, 1), nn.Linear(16, 3)

    def forward(self, x):
        hidden = self.shared(x)
        return self.price(hidden).squeeze(1), self.category(hidden)


table = np.random.default_rng(0).normal(size=(64, 6))
x = torch.from_numpy(table)
prices, categories = x.sum(1), x[:, :3].argmax(1)
model = TwoTasks().double()
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
log_variances = torch.zeros(2, requires_grad=True).to(x.dtype)
optimizer.add_param_group({"params": [log_variances], "lr": 0.03})
history = []
for step in range(20):
    price, category = model(x)
    losses = torch.stack([F.mse_loss(price, prices), F.cross_entropy(category, categories)])
    total = (losses * torch.exp(-log_variances) + log_variances).sum()
    optimizer.zero_grad()
    total.backward()
    optimizer.step()
    history.append(total.item())
print("task weights", torch.exp(-log_variances).tolist())
