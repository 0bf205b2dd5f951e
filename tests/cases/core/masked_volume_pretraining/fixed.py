import torch
from torch import nn
import torch.nn.functional as F

torch.manual_seed(0)


@torch.no_grad()
def random_crop(scans, size):
    scans = scans + 0.01 * torch.randn_like(scans)
    scans -= scans.mean()
    top, left = torch.randint(scans.size(2) - size, (2,)).tolist()
    return scans[:, :, top:top + size, left:left + size].clone()


class MaskedAutoencoder(nn.Module):
    def __init__(self, modalities, size):
        super().__init__()
        self.filler = nn.Parameter(0.1 * torch.randn(modalities, size, size))
        self.net = nn.Sequential(
            nn.Conv2d(modalities, 8, 3, padding=1), nn.ReLU(inplace=True), nn.Conv2d(8, modalities, 3, padding=1))

    def forward(self, crops):
        for index in range(len(crops)):
            hidden = torch.rand(self.filler.shape) < 0.4
            crops[index] = torch.where(hidden, self.filler, crops[index])
        return self.net(crops)


model = MaskedAutoencoder(2, 8)
optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
scans = torch.randn(4, 2, 12, 12)

history = []
for _step in range(12):
    crops = random_crop(scans, 8)
    target = crops.clone()
    loss = F.mse_loss(model(crops), target)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"loss {history[0]:.3f} -> {history[-1]:.3f}")
assert history[-1] < history[0]
assert all(p.grad.isfinite().all() and p.grad.any() for p in model.parameters())
