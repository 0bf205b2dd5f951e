import torch

torch.manual_seed(0)
ratings = torch.randn(12, 2) @ torch.randn(2, 9)
users = torch.randn(12, 2).mul(0.3).requires_grad_()
items = torch.randn(9, 2).mul(0.3).requires_grad_()


def descend(rate):
    users.data.add_(users.grad, alpha=-rate)
    items.data.add_(items.grad, alpha=-rate)
    users.grad.zero_()
    items.grad.zero_()


for _ in range(80):
    error = (users @ items.T - ratings).square().mean()
    error.backward()
    descend(1.0)
assert error < 0.001
