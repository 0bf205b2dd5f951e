"""All passes but the last run with grad mode off, and the recycled state is fed to the tracked one."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Refiner(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.recycle = nn.Linear(6, 12), nn.LayerNorm(12)
        self.trunk, self.head = nn.Sequential(nn.Linear(12, 12), nn.Tanh()), nn.Linear(12, 3)

    def forward(self, x, passes):
        tracking = torch.is_grad_enabled()
        state = x.new_zeros(len(x), 12)
        for index in range(passes):
            with torch.set_grad_enabled(tracking and index == passes - 1):
                state = self.trunk(self.embed(x) + 0.3 * self.recycle(state))
        return self.head(state)


model, history = Refiner(), []
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
x = torch.randn(48, 6)
for step in range(21):
    loss = F.mse_loss(model(x, passes=1 + step % 3), x[:, :3] + x[:, 3:])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
assert history[-1] < history[0] and all(p.grad.any() for p in model.parameters())
