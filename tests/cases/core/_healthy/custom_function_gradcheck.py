import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

class Swish(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, beta):
        ctx.save_for_backward(x, beta)
        return (x * beta).sigmoid_().mul_(x)

    @staticmethod
    def backward(ctx, upstream):
        x, beta = ctx.saved_tensors
        gate = torch.sigmoid(x * beta)
        slope = gate * (1 - gate)
        return upstream * (gate + x * beta * slope), (upstream * x * x * slope).sum(dim=0)

probe = (torch.randn(3, 4, dtype=torch.double, requires_grad=True), torch.rand(4, dtype=torch.double, requires_grad=True))
assert torch.autograd.gradcheck(Swish.apply, probe)
assert torch.autograd.gradgradcheck(Swish.apply, probe)

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(3, 12), nn.Linear(12, 1)
        self.beta = nn.Parameter(torch.ones(12))

    def forward(self, x):
        return self.last(Swish.apply(self.first(x), self.beta))

x = torch.randn(32, 3)
y = x[:, :1].abs() - x[:, 1:2]
model = Net()
optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
history = []
for _step in range(30):
    loss = F.mse_loss(model(x), y)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(history[0], history[-1])

assert history[-1] < 0.3 * history[0] and (model.beta != 1).all()
