import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Loop:
    def __init__(self, model, every):
        self.model, self.every = model, every
        self.optimizer = torch.optim.SGD(model.parameters(), lr=0.2)

    def run(self, batches):
        for number, (x, y) in enumerate(batches, 1):
            (F.mse_loss(self.model(x), y) / self.every).backward()
            if number % self.every == 0:
                self.optimizer.step()
                self.optimizer.zero_grad()


model = nn.Linear(5, 1)
x = torch.randn(256, 5)
y = x @ torch.ones(5, 1)
Loop(model, every=4).run(zip(x.split(8), y.split(8), strict=True))
assert F.mse_loss(model(x), y) < 0.1
