import torch

torch.manual_seed(0)
x = torch.randn(40, 3)
y = x @ torch.tensor([1.0, -2.0, 0.5])
w = torch.zeros(3, requires_grad=True)
velocity = torch.zeros(3)
path = []
for _ in range(60):
    loss = (x @ w - y).square().mean()
    loss.backward()
    velocity = 0.5 * velocity + w.grad
    w = (w - 0.05 * velocity).detach().requires_grad_()
    path.append(w)
assert loss < 0.01
