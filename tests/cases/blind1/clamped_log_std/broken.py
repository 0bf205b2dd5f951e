import torch
from torch import nn

torch.manual_seed(0)


class Forecaster(nn.Module):
    def __init__(self):
        super().__init__()
        self.mean = nn.Linear(4, 2)
        self.log_std = nn.Parameter(torch.full((2,), 3.0))

    def nll(self, x, y):
        log_std = self.log_std.clamp(-5, 2)
        return (log_std + 0.5 * ((y - self.mean(x)) / log_std.exp()) ** 2).mean()


model = Forecaster()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
x = torch.randn(40, 4)
y = x[:, :2] + 0.3 * torch.randn(40, 2)
for _ in range(15):
    model.zero_grad()
    model.nll(x, y).backward()
    optimizer.step()
