import torch
from torch import nn
import torch.nn.functional as F

torch.manual_seed(0)
WINDOW = torch.hann_window(32)


def magnitude(wave):
    spectrum = torch.view_as_real(torch.stft(wave, 32, 16, window=WINDOW, return_complex=True))
    power = spectrum.square().sum(-1)
    return power.sqrt()


class Denoiser(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(
            nn.Conv1d(1, 8, 9, padding=4), nn.ReLU(inplace=True), nn.Conv1d(8, 1, 9, padding=4), nn.Sigmoid())

    def forward(self, noisy):
        return noisy * self.net(noisy.unsqueeze(1)).squeeze(1)


def make_batch(lengths):
    clean = [torch.sin(torch.arange(n) * 0.3) for n in lengths]
    noisy = [wave + 0.2 * torch.randn_like(wave) for wave in clean]
    return (nn.utils.rnn.pad_sequence(waves, batch_first=True) for waves in (noisy, clean))


model = Denoiser()
optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
noisy, clean = make_batch([256, 240, 150, 200])

history = []
for _step in range(8):
    estimate = model(noisy)
    loss = F.l1_loss(magnitude(estimate), magnitude(clean))
    loss += F.mse_loss(estimate, clean)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"loss {history[0]:.3f} -> {history[-1]:.3f}")
