import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Agent:
    def __init__(self):
        self.actor = nn.Sequential(nn.Linear(3, 8), nn.ReLU(), nn.Linear(8, 1), nn.Tanh())
        self.critic = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 1))
        self.actor_opt = torch.optim.Adam(self.actor.parameters(), lr=0.01)
        self.critic_opt = torch.optim.Adam(self.critic.parameters(), lr=0.01)

    def q(self, state, action):
        return self.critic(torch.cat([state, action], 1))

    def learn(self, state, action, reward):
        critic_loss = F.mse_loss(self.q(state, action), reward)
        actor_loss = -self.q(state, self.actor(state)).mean()
        self.critic_opt.zero_grad()
        critic_loss.backward()
        self.critic_opt.step()
        self.actor_opt.zero_grad()
        actor_loss.backward()
        self.actor_opt.step()


agent = Agent()
for _ in range(6):
    state, action = torch.randn(16, 3), torch.rand(16, 1)
    agent.learn(state, action, -(action - state[:, :1]).square())
