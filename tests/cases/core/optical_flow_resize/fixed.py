import torch
from torch import nn
import torch.nn.functional as F

torch.manual_seed(0)


def widen_flow(flow, width):
    stretch = width / flow.size(3)
    flow = F.interpolate(flow, size=(flow.size(2), width), mode="bilinear", align_corners=True)
    horizontal, vertical = flow.chunk(2, dim=1)
    horizontal = horizontal * stretch
    return torch.cat([horizontal, vertical], dim=1)


class FlowNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(6, 12, 3, stride=(1, 2), padding=1), nn.LeakyReLU(0.1, inplace=True))
        self.predict = nn.Conv2d(12, 2, 3, padding=1)

    def forward(self, before, after):
        flow = self.predict(self.features(torch.cat([before, after], dim=1)))
        flow *= 2.0
        return widen_flow(flow, before.size(3))


model = FlowNet()
optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
before = torch.rand(4, 3, 8, 16)
after = before.roll(2, dims=3)
truth = torch.zeros(4, 2, 8, 16)
truth[:, 0] += 2.0

history = []
for _step in range(10):
    loss = F.smooth_l1_loss(model(before, after), truth)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"loss {history[0]:.3f} -> {history[-1]:.3f}")
assert history[-1] < history[0]
assert all(p.grad.isfinite().all() and p.grad.any() for p in model.parameters())
