import torch
from torch import nn

torch.manual_seed(0)


class ValueLearner:
    def __init__(self):
        self.net = nn.Sequential(nn.Linear(3, 12), nn.Tanh(), nn.Linear(12, 1))
        self.optimizer = torch.optim.Adam(self.net.parameters(), lr=5e-3)
        self.episode = []

    def observe(self, state, reward):
        self.episode.append((state, reward))

    def finish_episode(self, discount=0.5):
        future, errors = 0.0, []
        for state, reward in reversed(self.episode):
            value = self.net(state)
            future = reward + discount * future
            loss = (value - future).pow(2).sum()
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            errors.append(loss.item())
        self.episode.clear()
        return sum(errors) / len(errors)


learner, history = ValueLearner(), []
corridor = torch.randn(6, 3)
for episode in range(10):
    for state in corridor:
        learner.observe(state, reward=state.sum().item())
    history.append(learner.finish_episode())
print(f"value error {history[0]:.3f} -> {history[-1]:.3f}")
assert history[-1] < history[0]
