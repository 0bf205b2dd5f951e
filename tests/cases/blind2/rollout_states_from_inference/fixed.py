import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Agent:
    def __init__(self):
        self.policy = nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, 2))
        self.optimizer = torch.optim.Adam(self.policy.parameters(), lr=0.03)

    @torch.no_grad()
    def act(self, raw):
        observations = (raw - 5.0) / 2.0
        actions = torch.multinomial(self.policy(observations).softmax(1), 1)
        return observations, actions.squeeze(1).tolist()

    def learn(self, observations, actions, rewards):
        surprise = F.cross_entropy(self.policy(observations), torch.tensor(actions), reduction="none")
        self.optimizer.zero_grad()
        (surprise * (rewards - rewards.mean())).mean().backward()
        self.optimizer.step()


agent, returns = Agent(), []
for iteration in range(20):
    raw = 5 + 2 * torch.randn(64, 4)
    observations, actions = agent.act(raw)
    rewards = (torch.tensor(actions) == (raw[:, 0] > 5)).float()
    agent.learn(observations, actions, rewards)
    returns.append(rewards.mean().item())
print(f"reward {returns[0]:.2f} -> {returns[-1]:.2f}")
assert returns[-1] > returns[0]
