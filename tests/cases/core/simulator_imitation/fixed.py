import numpy as np
import torch
from torch import nn
import torch.nn.functional as F

torch.manual_seed(0)


class Drift:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.state = self.rng.normal(size=4).astype(np.float32)

    def expert_action(self):
        return (-0.5 * self.state[:2]).tolist()

    def advance(self):
        self.state[:] = 0.5 * self.state + self.rng.normal(size=4)


def episode_loss(policy, world, steps=6):
    loss = torch.zeros(())
    for _ in range(steps):
        observation = torch.from_numpy(world.state.copy())
        loss += F.mse_loss(policy(observation), torch.tensor(world.expert_action()))
        world.advance()
    return loss / steps


policy = nn.Sequential(nn.Linear(4, 16), nn.ReLU(inplace=True), nn.Linear(16, 2))
optimizer = torch.optim.SGD(policy.parameters(), lr=0.1)

for episode in range(8):
    optimizer.zero_grad()
    loss = episode_loss(policy, Drift(episode))
    loss.backward()
    optimizer.step()
    print(f"episode {episode} loss {loss.item():.3f}")

world, states = Drift(99), []
for _ in range(6):
    states.append(torch.tensor(world.state))
    world.advance()
states = torch.stack(states)
expected = torch.autograd.grad(F.mse_loss(policy(states), -0.5 * states[:, :2]), list(policy.parameters()))
actual = torch.autograd.grad(episode_loss(policy, Drift(99)), list(policy.parameters()))
assert all(a.any() and torch.allclose(a, b, atol=1e-6) for a, b in zip(actual, expected, strict=False))
