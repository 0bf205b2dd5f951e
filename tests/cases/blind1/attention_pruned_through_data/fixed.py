import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Pool(nn.Module):
    def __init__(self):
        super().__init__()
        self.query = nn.Linear(6, 1, bias=False)
        self.out = nn.Linear(6, 1)

    def forward(self, items):
        weights = self.query(items).softmax(dim=1)
        weights = weights.masked_fill(weights < 0.2, 0.0)
        return self.out((weights * items).sum(1))


pool = Pool().double()
optimizer = torch.optim.SGD(pool.parameters(), lr=0.05)
bags = torch.randn(9, 5, 6).double()
for _ in range(6):
    optimizer.zero_grad()
    F.mse_loss(pool(bags), bags[:, 0, :1]).backward()
    optimizer.step()
assert torch.autograd.gradcheck(pool, bags.requires_grad_())
