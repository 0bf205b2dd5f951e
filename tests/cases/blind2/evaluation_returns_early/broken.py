import copy

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Experiment:
    def __init__(self):
        self.net = nn.Sequential(nn.Linear(5, 16), nn.SiLU(), nn.Linear(16, 1))
        self.optimizer = torch.optim.RMSprop(self.net.parameters(), lr=5e-3)
        self.best, self.best_state, self.stale = float("inf"), None, 0

    def update(self, x, y):
        loss = F.smooth_l1_loss(self.net(x), y)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.item()

    def evaluate(self, x, y):
        torch.set_grad_enabled(False)
        error = F.l1_loss(self.net(x), y).item()
        if error < self.best:
            self.best, self.stale = error, 0
            self.best_state = copy.deepcopy(self.net.state_dict())
            return error
        self.stale += 1
        torch.set_grad_enabled(True)
        return error


x = torch.randn(120, 5)
y = x[:, :1] - x[:, 1:2].abs()
run, history = Experiment(), []
for step in range(1, 31):
    history.append(run.update(x[:90], y[:90]))
    if step % 10 == 0:
        print(f"step {step} held-out error {run.evaluate(x[90:], y[90:]):.3f}")
