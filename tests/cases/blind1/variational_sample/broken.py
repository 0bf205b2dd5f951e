import torch
import torch.nn.functional as F
from torch import nn
from torch.distributions import Normal

torch.manual_seed(0)
encoder = nn.Sequential(nn.Linear(10, 12), nn.Tanh(), nn.Linear(12, 4))
decoder = nn.Sequential(nn.Linear(2, 12), nn.Tanh(), nn.Linear(12, 10))
optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], lr=0.01)


def posterior(x):
    mean, raw = encoder(x).chunk(2, dim=-1)
    return Normal(mean, F.softplus(raw) + 0.01)


data = torch.randn(64, 2) @ torch.randn(2, 10)
for batch in data.split(16) * 3:
    code = posterior(batch).sample()
    loss = F.mse_loss(decoder(code), batch)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
