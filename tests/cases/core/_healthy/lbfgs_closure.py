import torch
from torch import nn
import torch.nn.functional as F

torch.manual_seed(0)
net = nn.Sequential(nn.Linear(1, 12), nn.Tanh(), nn.Linear(12, 1))
optimizer = torch.optim.LBFGS(net.parameters(), max_iter=10, history_size=8, line_search_fn="strong_wolfe")
times = torch.linspace(0, 2, 24).unsqueeze(1).requires_grad_()
evaluations = []


def closure():
    """Residual of y' = -y with y(0) = 1; LBFGS rewrites the weights between calls."""
    optimizer.zero_grad()
    y = net(times)
    slope, = torch.autograd.grad(y.sum(), times, create_graph=True)
    loss = (slope + y).square().mean()
    loss += (y[0, 0] - 1).square()
    loss.backward(inputs=list(net.parameters()))
    evaluations.append(loss.item())
    return loss


for _outer in range(5):
    optimizer.step(closure)

with torch.no_grad():
    error = F.l1_loss(net(times), torch.exp(-times)).item()
assert evaluations[-1] < 0.01 * evaluations[0] and error < 0.02
