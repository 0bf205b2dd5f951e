"""An ensemble's stacked weights train through functional_call, and the template module never does."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.func import functional_call, stack_module_state, vmap

torch.manual_seed(0)


def member():
    return nn.Sequential(nn.Linear(3, 12), nn.Tanh(), nn.Linear(12, 1))


weights, buffers = stack_module_state([member() for _ in range(4)])
template = member().to("meta")


def predict(one_member, x):
    return functional_call(template, one_member, (x,))


optimizer = torch.optim.Adam(weights.values(), lr=0.02)
x = torch.randn(40, 3)
y = x[:, :1] * x[:, 1:2]
history = []
for step in range(20):
    predictions = vmap(predict, in_dims=(0, None))(weights, x)
    loss = F.mse_loss(predictions, y.expand_as(predictions))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
assert history[-1] < history[0]
