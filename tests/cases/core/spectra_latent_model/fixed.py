import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

class VAE(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(12, 16), nn.ELU(), nn.Linear(16, 6))
        self.decoder = nn.Sequential(nn.Linear(3, 16), nn.ELU(), nn.Linear(16, 12))

    def forward(self, x):
        mean, log_var = self.encoder(x).chunk(2, dim=1)
        z = mean + torch.randn_like(mean) * (0.5 * log_var).exp()
        return self.decoder(z), mean, log_var

def objective(rebuilt, x, mean, log_var, beta=0.1):
    fit = F.mse_loss(rebuilt, x, reduction="none").sum(dim=1).mean()
    kl = 0.5 * (mean.square() + log_var.exp() - log_var - 1).sum(dim=1).mean()
    return fit + beta * kl

spectra = torch.randn(40, 2) @ torch.randn(2, 12)
model = VAE()
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

history = []
for _step in range(25):
    optimizer.zero_grad()
    rebuilt, mean, log_var = model(spectra)
    loss = objective(rebuilt, spectra, mean, log_var)
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(history[0], history[-1])

assert history[-1] < 0.5 * history[0]
