import torch
from torch import nn

torch.manual_seed(0)
policy = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 2))
optimizer = torch.optim.Adam(policy.parameters(), lr=0.05)
for length in (30, 90, 200, 260):
    log_probs, rewards = [], []
    for _ in range(length):
        choice = torch.distributions.Categorical(logits=policy(torch.randn(2)))
        action = choice.sample()
        log_probs.append(choice.log_prob(action))
        rewards.append(float(action.item()) - 0.5)
    optimizer.zero_grad()
    (-torch.stack(log_probs) * torch.tensor(rewards)).mean().backward()
    optimizer.step()
assert policy(torch.zeros(2)).argmax() == 1
