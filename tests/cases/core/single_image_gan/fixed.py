import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

def conv_stack(channels_out):
    return nn.Sequential(nn.Conv2d(1, 8, 3, padding=1), nn.LeakyReLU(0.2), nn.Conv2d(8, channels_out, 3, padding=1))

def adversarial(scores, is_real):
    return F.binary_cross_entropy_with_logits(scores, torch.full_like(scores, float(is_real)))

real = torch.linspace(-1, 1, 12).repeat(1, 1, 12, 1)
generator, critic = conv_stack(1), conv_stack(1)
opt_g = torch.optim.Adam(generator.parameters(), lr=2e-3, betas=(0.5, 0.999))
opt_d = torch.optim.Adam(critic.parameters(), lr=2e-3, betas=(0.5, 0.999))
start = [p.detach().clone() for p in generator.parameters()]

for iteration in range(15):
    fake = torch.tanh(generator(torch.randn_like(real)))

    critic.zero_grad()
    d_loss = adversarial(critic(real), True) + adversarial(critic(fake.detach()), False)
    d_loss.backward()
    opt_d.step()

    generator.zero_grad()
    scores = critic(fake)
    g_loss = adversarial(scores, True)
    g_loss.backward()
    opt_g.step()

    if iteration % 5 == 0:
        preview = fake.detach().numpy()
        print(f"D {d_loss.item():.3f} G {g_loss.item():.3f} range {preview.min():.2f}..{preview.max():.2f}")

assert all(not torch.equal(p, s) for p, s in zip(generator.parameters(), start, strict=False))
