from functools import lru_cache

import torch
from torch import nn

torch.manual_seed(0)


@lru_cache(maxsize=None)
def taper(length):
    return torch.hann_window(length)


def spectral_loss(estimate, clean):
    difference = (estimate - clean) * taper(clean.shape[-1])
    return torch.view_as_real(torch.fft.rfft(difference)).square().mean()


def validate(model, noisy, clean):
    with torch.inference_mode():
        return spectral_loss(model(noisy), clean).item()


clean = torch.sin(torch.rand(24, 1, 1) * torch.arange(32) / 2)
noisy = clean + 0.3 * torch.randn_like(clean)
model = nn.Sequential(nn.Conv1d(1, 6, 5, padding=2), nn.PReLU(), nn.Conv1d(6, 1, 5, padding=2))
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
baseline = validate(model, noisy[16:], clean[16:])
for step in range(15):
    optimizer.zero_grad()
    spectral_loss(model(noisy[:16]), clean[:16]).backward()
    optimizer.step()
final = validate(model, noisy[16:], clean[16:])
print(f"validation {baseline:.3f} -> {final:.3f}")
