"""Every fourth step a second backward adds a gradient penalty to the same step's gradients."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

critic = nn.Sequential(nn.Linear(4, 16), nn.Softplus(), nn.Linear(16, 1))
optimizer = torch.optim.Adam(critic.parameters(), lr=0.01, betas=(0.0, 0.99))


def r1_penalty(scores, inputs):
    (slope,) = torch.autograd.grad(scores.sum(), inputs, create_graph=True)
    return slope.square().sum(1).mean()


history = []
for step in range(24):
    regularise = step % 4 == 0
    real = (1 + torch.randn(48, 4)).requires_grad_(regularise)
    fake = torch.randn(48, 4) - 1
    optimizer.zero_grad(set_to_none=False)
    real_scores = critic(real)
    loss = F.softplus(-real_scores).mean() + F.softplus(critic(fake)).mean()
    loss.backward(retain_graph=regularise)
    if regularise:
        (0.2 * r1_penalty(real_scores, real)).backward()
    optimizer.step()
    history.append(loss.item())
assert history[-1] < history[0]
