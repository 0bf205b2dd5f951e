"""The critic is frozen for the actor's update, and the temperature and log-probabilities are detached from each other."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.distributions import Normal

torch.manual_seed(0)

actor = nn.Linear(3, 2)
critic = nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Linear(32, 1))
log_alpha = torch.tensor(-2.0, requires_grad=True)
actor_opt = torch.optim.Adam(actor.parameters(), lr=0.01)
critic_opt = torch.optim.Adam(critic.parameters(), lr=0.02)
alpha_opt = torch.optim.Adam([log_alpha], lr=0.01)


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


errors = []
for update in range(30):
    states = torch.randn(64, 3)
    mean, log_std = actor(states).chunk(2, dim=1)
    policy = Normal(mean, log_std.clamp(-3, 1).exp())
    tried = policy.sample()
    rewards = -(tried - states[:, :1]).abs()
    errors.append(descend(critic_opt, F.mse_loss(critic(torch.cat([states, tried], 1)), rewards)))

    critic.requires_grad_(False)
    actions = policy.rsample()
    log_prob = policy.log_prob(actions)
    descend(actor_opt, (log_alpha.exp().detach() * log_prob - critic(torch.cat([states, actions], 1))).mean())
    critic.requires_grad_(True)
    descend(alpha_opt, -(log_alpha * (log_prob.detach() - 1)).mean())
assert errors[-1] < errors[0] and log_alpha.item() != -2.0
