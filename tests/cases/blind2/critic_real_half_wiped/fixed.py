import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

generator = nn.Sequential(nn.Linear(3, 16), nn.ReLU(), nn.Linear(16, 2))
discriminator = nn.Sequential(nn.Linear(2, 16), nn.LeakyReLU(0.2), nn.Linear(16, 1))
g_optimizer = torch.optim.Adam(generator.parameters(), lr=5e-3, betas=(0.5, 0.999))
d_optimizer = torch.optim.Adam(discriminator.parameters(), lr=5e-3, betas=(0.5, 0.999))


def judge(samples, label):
    logits = discriminator(samples)
    return F.binary_cross_entropy_with_logits(logits, torch.full_like(logits, label))


centre, gaps, real_losses = torch.tensor([2.0, -2.0]), [], []
for step in range(40):
    real = centre + 0.3 * torch.randn(32, 2)
    fake = generator(torch.randn(32, 3))

    discriminator.zero_grad()
    real_loss = judge(real, 1.0)
    real_loss.backward()
    judge(fake.detach(), 0.0).backward()
    d_optimizer.step()

    generator.zero_grad()
    judge(fake, 1.0).backward()
    g_optimizer.step()
    gaps.append((fake.mean(0) - centre).norm().item())
    real_losses.append(real_loss.item())
print(f"distance to the data {gaps[0]:.2f} -> {gaps[-1]:.2f}, loss on real {real_losses[-1]:.2f}")
assert gaps[-1] < gaps[0] and real_losses[-1] < 1
