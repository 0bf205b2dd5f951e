import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class NoisyLinear(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.mean = nn.Parameter(torch.randn(outputs, inputs) / inputs**0.5)
        self.spread = nn.Parameter(torch.full((outputs, inputs), 0.02))
        self.register_buffer("noise", torch.randn(outputs, inputs))

    def reset_noise(self):
        self.noise.normal_()

    def forward(self, x):
        return F.linear(x, self.mean + self.spread * self.noise)


def td_loss(network, states, actions, rewards, next_states):
    values = network(states).gather(1, actions).squeeze(1)
    with torch.no_grad():
        network[-1].reset_noise()
        targets = rewards + 0.5 * network(next_states).amax(1)
    return F.huber_loss(values, targets)


network = nn.Sequential(nn.Linear(4, 16), nn.ReLU(), NoisyLinear(16, 2))
optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
states, actions = torch.randn(64, 4), torch.randint(2, (64, 1))
replay = states, actions, states.gather(1, actions).squeeze(1), torch.randn(64, 4)
history = []
for update in range(20):
    loss = td_loss(network, *replay)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"TD error {history[-1]:.3f}")
