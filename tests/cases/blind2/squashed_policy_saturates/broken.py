import torch
from torch import nn
from torch.distributions import Normal

torch.manual_seed(0)


class SquashedActor(nn.Module):
    def __init__(self):
        super().__init__()
        self.mean = nn.Sequential(nn.Linear(3, 16), nn.ReLU(), nn.Linear(16, 2))
        self.log_std = nn.Parameter(torch.ones(2))

    def forward(self, states):
        normal = Normal(self.mean(states), self.log_std.exp())
        raw = normal.rsample()
        actions = torch.tanh(raw)
        correction = torch.log(1 - actions.pow(2))
        return actions, (normal.log_prob(raw) - correction).sum(1)


def action_value(states, actions):
    return -(actions - states[:, :2].tanh()).pow(2).sum(1)


actor, history = SquashedActor(), []
optimizer = torch.optim.Adam(actor.parameters(), lr=0.02)
for update in range(30):
    states = torch.randn(256, 3)
    actions, log_probability = actor(states)
    loss = (0.1 * log_probability - action_value(states, actions)).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"actor loss {history[0]:.3f} -> {history[-1]:.3f}")
