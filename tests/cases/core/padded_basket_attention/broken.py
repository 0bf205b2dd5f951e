import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

class BasketModel(nn.Module):
    def __init__(self, items=20, width=8):
        super().__init__()
        self.embed = nn.Embedding(items, width, padding_idx=0)
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.out = nn.Linear(width, 2)

    def forward(self, basket):
        empty = basket == 0
        q, k, v = self.qkv(self.embed(basket)).chunk(3, dim=-1)
        scores = q @ k.transpose(1, 2) / q.shape[-1] ** 0.5
        scores.masked_fill_(empty[:, None, :], -1e9)
        weights = scores.softmax(dim=-1)
        weights.masked_fill_(empty[:, :, None], 0.0)
        return self.out((weights @ v).sum(1) / (~empty).sum(1, keepdim=True))

baskets = torch.randint(1, 20, (24, 6))
baskets[::3, 3:] = 0
returned = (baskets[:, 0] > 10).long()
model = BasketModel()
optimizer = torch.optim.Adam(model.parameters(), lr=0.03)

for _step in range(20):
    loss = F.cross_entropy(model(baskets), returned)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(loss.item())
