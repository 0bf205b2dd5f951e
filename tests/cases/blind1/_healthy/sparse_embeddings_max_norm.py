import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
table = nn.Embedding(200, 4, sparse=True, max_norm=1.0, padding_idx=0)
head = nn.utils.parametrizations.spectral_norm(nn.Linear(4, 2))
optimizers = [torch.optim.SparseAdam(table.parameters(), 0.05), torch.optim.Adam(head.parameters())]
start = table.weight.detach().clone()
for _ in range(15):
    ids = torch.randint(12, (16,))
    loss = F.cross_entropy(head(table(ids)), ids % 2)
    for optimizer in optimizers:
        optimizer.zero_grad()
    loss.backward()
    for optimizer in optimizers:
        optimizer.step()
assert torch.equal(start[12:], table.weight[12:]) and not torch.equal(start, table.weight)
