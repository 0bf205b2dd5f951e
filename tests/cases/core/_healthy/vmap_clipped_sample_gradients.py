import torch
import torch.nn.functional as F
from torch import nn
from torch.func import functional_call, grad, vmap

torch.manual_seed(0)
x = torch.randn(32, 5)
y = (x[:, 0] + x[:, 1] > 0).long()
model = nn.Sequential(nn.Linear(5, 12), nn.Tanh(), nn.Linear(12, 2))
optimizer = torch.optim.SGD(model.parameters(), lr=0.5)

def sample_loss(params, row, label):
    return F.cross_entropy(functional_call(model, params, (row[None],)), label[None])

before = F.cross_entropy(model(x), y).item()
for _step in range(20):
    params = {name: p.detach() for name, p in model.named_parameters()}
    grads = vmap(grad(sample_loss), in_dims=(None, 0, 0))(params, x, y)
    norms = torch.cat([g.flatten(1) for g in grads.values()], dim=1).norm(dim=1)
    factor = (1.0 / (norms + 1e-6)).clamp(max=1.0)
    for name, p in model.named_parameters():
        clipped = torch.einsum("b,b...->...", factor, grads[name])
        p.grad = (clipped + 0.1 * torch.randn_like(p)) / len(x)
    optimizer.step()
after = F.cross_entropy(model(x), y).item()
print(before, after)

assert after < 0.5 * before
