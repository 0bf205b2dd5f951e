import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Ranker(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.EmbeddingBag(40, 12)
        self.mix = nn.Linear(12, 12)
        self.scorer = nn.Bilinear(12, 12, 1)

    def embed(self, ids):
        return torch.tanh(self.mix(self.words(ids)))

    def forward(self, query, passage):
        return self.scorer(self.embed(query), self.embed(passage)).squeeze(1)


def fit(model, steps):
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    for _ in range(steps):
        query, passage = torch.randint(40, (2, 16, 5))
        relevant = (query[:, 0] % 2 == passage[:, 0] % 2).float()
        F.binary_cross_entropy_with_logits(model(query, passage), relevant).backward()
        optimizer.step()
        optimizer.zero_grad()


ranker = Ranker()
before = ranker.mix.weight.clone()
fit(ranker, 12)
assert not torch.equal(before, ranker.mix.weight)
