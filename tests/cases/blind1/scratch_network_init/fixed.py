import torch

torch.manual_seed(0)


def layer(fan_in, fan_out):
    weight = (torch.randn(fan_in, fan_out) / fan_in**0.5).requires_grad_()
    return weight, torch.zeros(fan_out, requires_grad=True)


w1, b1 = layer(4, 8)
w2, b2 = layer(8, 1)
x = torch.randn(32, 4)
y = x.sum(1, keepdim=True)
for _ in range(20):
    loss = ((torch.tanh(x @ w1 + b1) @ w2 + b2 - y) ** 2).mean()
    loss.backward()
    with torch.no_grad():
        for p in (w1, b1, w2, b2):
            p -= 0.05 * p.grad
            p.grad.zero_()
assert loss < 1
