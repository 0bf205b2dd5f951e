import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Softplus(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return torch.from_numpy(np.logaddexp(0, x.detach().numpy()))

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.saved_tensors[0].sigmoid()


class Spike(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return (x > 0.7).float()

    @staticmethod
    def backward(ctx, grad):
        return grad


first, second = nn.Linear(4, 12), nn.Linear(12, 1)
optimizer = torch.optim.Adam([*first.parameters(), *second.parameters()], lr=0.02)
x = torch.randn(32, 4)
for _ in range(15):
    optimizer.zero_grad()
    F.mse_loss(second(Spike.apply(Softplus.apply(first(x)))), x[:, :1]).backward()
    optimizer.step()
assert first.weight.grad.any()
