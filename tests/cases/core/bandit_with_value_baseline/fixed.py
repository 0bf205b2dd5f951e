import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

payout = torch.randn(4, 3)
policy = nn.Sequential(nn.Linear(4, 12), nn.Tanh(), nn.Linear(12, 3))
value = nn.Sequential(nn.Linear(4, 12), nn.Tanh(), nn.Linear(12, 1))
policy_opt = torch.optim.Adam(policy.parameters(), lr=0.03)
value_opt = torch.optim.Adam(value.parameters(), lr=0.01)

returns = []
for _update in range(25):
    context = torch.randn(64, 4)
    choice = torch.distributions.Categorical(logits=policy(context))
    arm = choice.sample()
    reward = (context @ payout).gather(1, arm[:, None]).squeeze(1)
    baseline = value(context).squeeze(1)

    policy_loss = -(choice.log_prob(arm) * (reward - baseline.detach())).mean()
    policy_opt.zero_grad()
    policy_loss.backward()
    policy_opt.step()

    value_loss = F.mse_loss(baseline, reward)
    value_opt.zero_grad()
    value_loss.backward()
    value_opt.step()
    returns.append(reward.mean().item())
print(returns[0], returns[-1])

assert sum(returns[-5:]) > sum(returns[:5]) + 1
