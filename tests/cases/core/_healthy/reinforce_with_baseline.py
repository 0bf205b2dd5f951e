import torch
import torch.nn.functional as F
from torch import nn
from torch.distributions import Categorical

torch.manual_seed(0)

class Agent(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk = nn.Sequential(nn.Linear(3, 16), nn.Tanh())
        self.policy, self.baseline = nn.Linear(16, 3), nn.Linear(16, 1)

    def forward(self, context):
        hidden = self.trunk(context)
        return Categorical(logits=self.policy(hidden)), self.baseline(hidden).squeeze(-1)

def play(context, action):
    won = context.numpy().argmax(axis=1) == action.numpy()
    return torch.tensor(won, dtype=torch.float32)

agent = Agent()
optimizer = torch.optim.Adam(agent.parameters(), lr=0.03)
average_reward = []
for _episode in range(50):
    context = torch.randn(64, 3)
    choice, expected = agent(context)
    action = choice.sample()
    reward = play(context, action)
    advantage = reward - expected.detach()
    loss = -(choice.log_prob(action) * advantage).mean() + 0.5 * F.mse_loss(expected, reward)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    average_reward.append(reward.mean().item())

assert sum(average_reward[-5:]) / 5 > 0.75
