import torch
from torch import nn
import torch.nn.functional as F

torch.manual_seed(0)
LUMA = torch.tensor([0.2126, 0.7152, 0.0722]).view(1, 3, 1, 1)
KNEE = (6 / 29) ** 3


def lightness(rgb):
    luminance = (rgb * LUMA).sum(1)
    bright = luminance.clamp(min=KNEE).pow(1 / 3)
    dark = luminance * (29 / 6) ** 2 / 3 + 4 / 29
    curve = torch.where(luminance > KNEE, bright, dark)
    curve *= 1.16
    curve -= 0.16
    return curve


class Enhancer(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(inplace=True), nn.Conv2d(8, 3, 3, padding=1))

    def forward(self, image):
        correction = self.body(image)
        correction += image
        return correction


daylight = torch.rand(4, 3, 12, 12)
night = 0.2 * daylight + 0.1 * torch.randn_like(daylight)
model = Enhancer()
optimizer = torch.optim.Adam(model.parameters(), lr=5e-3)

history = []
for _step in range(10):
    restored = model(night)
    loss = F.l1_loss(restored, daylight) + F.mse_loss(lightness(restored), lightness(daylight))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"loss {history[0]:.3f} -> {history[-1]:.3f}")
assert history[-1] < history[0]
assert all(p.grad.isfinite().all() and p.grad.any() for p in model.parameters())
