"""One retained graph serves several Hessian-vector products, and is then used for the step."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


def top_curvature(gradients, parameters, iterations=4):
    flat = torch.cat([g.flatten() for g in gradients])
    direction = F.normalize(torch.randn_like(flat), dim=0)
    for _ in range(iterations):
        product = torch.autograd.grad(flat @ direction, parameters, retain_graph=True)
        product = torch.cat([p.flatten() for p in product])
        direction = F.normalize(product, dim=0)
    return product.norm().item()


model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
parameters = list(model.parameters())
optimizer = torch.optim.SGD(parameters, lr=0.1)
x = torch.randn(48, 4)
history = []
for step in range(12):
    loss = F.mse_loss(model(x), x[:, :1] - x[:, 1:2])
    gradients = torch.autograd.grad(loss, parameters, create_graph=True)
    optimizer.param_groups[0]["lr"] = min(0.2, 0.5 / top_curvature(gradients, parameters))
    for parameter, gradient in zip(parameters, gradients):
        parameter.grad = gradient.detach()
    optimizer.step()
    history.append(loss.item())
assert history[-1] < history[0]
