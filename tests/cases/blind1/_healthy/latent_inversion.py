import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
decoder = nn.Sequential(nn.Linear(3, 12), nn.Tanh(), nn.Linear(12, 8)).eval()
with torch.no_grad():
    picture = decoder(torch.randn(1, 3))
latent = torch.zeros(1, 3, requires_grad=True)
optimizer = torch.optim.Adam([latent], lr=0.1)  # the decoder is meant to stay as it is
for _ in range(40):
    optimizer.zero_grad()
    loss = F.mse_loss(decoder(latent), picture)
    loss.backward()
    optimizer.step()
assert loss < 0.005
