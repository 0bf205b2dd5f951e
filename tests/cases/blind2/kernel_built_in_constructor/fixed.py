import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class LearnableBlur(nn.Module):
    def __init__(self, radius=4):
        super().__init__()
        self.log_width = nn.Parameter(torch.tensor(0.0))
        self.register_buffer("offsets", torch.arange(-radius, radius + 1.0))

    def make_kernel(self):
        weights = torch.softmax(-0.5 * (self.offsets / self.log_width.exp()) ** 2, dim=0)
        return weights.view(1, 1, -1)

    def forward(self, signal):
        return F.conv1d(signal, self.make_kernel(), padding="same")


sharp = torch.randn(6, 1, 40)
observed = F.avg_pool1d(sharp, 7, stride=1, padding=3)
blur, history = LearnableBlur(), []
optimizer = torch.optim.Adam(blur.parameters(), lr=0.05)
for iteration in range(20):
    optimizer.zero_grad()
    loss = F.mse_loss(blur(sharp), observed)
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"estimated width {blur.log_width.exp().item():.2f}")
assert history[-1] < history[0]
