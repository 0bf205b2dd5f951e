import torch
from torch import nn

torch.manual_seed(0)
generator = nn.Sequential(nn.Linear(2, 8), nn.ReLU(), nn.Linear(8, 2))
critic = nn.Sequential(nn.Linear(2, 8), nn.LeakyReLU(0.2), nn.Linear(8, 1))
g_opt = torch.optim.RMSprop(generator.parameters(), lr=0.01)
c_opt = torch.optim.RMSprop(critic.parameters(), lr=0.01)
for _ in range(15):
    for _ in range(3):
        c_opt.zero_grad()
        real, fake = torch.randn(32, 2) + 3, generator(torch.randn(32, 2))
        (critic(fake).mean() - critic(real).mean()).backward()
        c_opt.step()
        for p in critic.parameters():
            p.data.clamp_(-0.1, 0.1)
    g_opt.zero_grad()
    (-critic(generator(torch.randn(32, 2))).mean()).backward()
    g_opt.step()
assert generator(torch.randn(64, 2)).mean() > 1
