import torch
from torch import nn

torch.manual_seed(0)
CENTRE = torch.tensor([2.0, -1.5])
generator = nn.Sequential(nn.Linear(3, 16), nn.ReLU(inplace=True), nn.Linear(16, 2))
critic = nn.Sequential(nn.Linear(2, 16), nn.LeakyReLU(0.2, inplace=True), nn.Linear(16, 1, bias=False))
generator_opt = torch.optim.Adam(generator.parameters(), lr=5e-3, betas=(0.5, 0.9))
critic_opt = torch.optim.Adam(critic.parameters(), lr=2e-2, betas=(0.5, 0.9))


def penalty(real, fake):
    between = torch.lerp(real, fake, torch.rand(len(real), 1)).requires_grad_()
    slope, = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    return (slope.norm(dim=1) - 1).square().mean()


@torch.no_grad()
def distance():
    return (generator(torch.randn(256, 3)).mean(0) - CENTRE).norm().item()


before = distance()
for _step in range(40):
    # The generator's graph stays alive across the critic's steps, which touch none of its tensors.
    fake = generator(torch.randn(32, 3))
    critic.requires_grad_(True)
    for _ in range(2):
        real = CENTRE + 0.3 * torch.randn(32, 2)
        critic_loss = critic(fake.detach()).mean() - critic(real).mean()
        critic_loss += 2.0 * penalty(real, fake.detach())
        critic_opt.zero_grad()
        critic_loss.backward()
        critic_opt.step()
    critic.requires_grad_(False)
    generator_opt.zero_grad()
    (-critic(fake).mean()).backward()
    generator_opt.step()
assert all(p.grad.isfinite().all() for p in [*generator.parameters(), *critic.parameters()])
assert distance() < 0.6 * before
