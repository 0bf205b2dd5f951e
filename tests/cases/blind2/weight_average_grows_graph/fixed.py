import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class MovingAverage:
    def __init__(self, model, decay=0.9):
        self.decay = decay
        self.shadow = {name: p.detach().clone() for name, p in model.named_parameters()}

    def update(self, model):
        for name, p in model.named_parameters():
            self.shadow[name] = self.decay * self.shadow[name] + (1 - self.decay) * p.detach()


def denoising_loss(model, clean):
    level, noise = torch.rand(len(clean), 1), torch.randn_like(clean)
    noisy = (1 - level).sqrt() * clean + level.sqrt() * noise
    return F.mse_loss(model(torch.cat([noisy, level], 1)), noise)


model = nn.Sequential(nn.Linear(3, 32), nn.SiLU(), nn.Linear(32, 2))
average = MovingAverage(model)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
points = 0.2 * torch.randn(128, 2)
history = []
for step in range(60):
    loss = denoising_loss(model, points)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    average.update(model)
    history.append(loss.item())
model.load_state_dict(average.shadow)
print(f"loss {history[0]:.3f} -> {history[-1]:.3f}")
assert history[-1] < history[0] and not any(t.requires_grad for t in average.shadow.values())
