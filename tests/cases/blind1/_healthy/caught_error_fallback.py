import torch

torch.manual_seed(0)


def slope_or_zero(output, tensor):
    try:
        return torch.autograd.grad(output, tensor, retain_graph=True)[0]
    except RuntimeError:
        return torch.zeros_like(tensor)


a, b = torch.randn(3, requires_grad=True), torch.randn(3, requires_grad=True)
energy = a.square().sum()
assert slope_or_zero(energy, a).any() and not slope_or_zero(energy, b).any()
assert torch.autograd.grad(energy, [a, b], allow_unused=True)[1] is None
