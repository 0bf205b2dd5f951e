import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

class AttentionPool(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.query = nn.Parameter(torch.randn(1, dim) * 0.3)
        self.key = nn.Linear(dim, dim, bias=False)
        self.normalise = nn.Softmax(dim=-1)

    def forward(self, words):
        scores = self.query @ self.key(words).T
        weights = self.normalise(scores)
        return weights @ words, weights.detach()

embedding, pool, classifier = nn.Embedding(20, 8), AttentionPool(8), nn.Linear(8, 2)
model = nn.ModuleList([embedding, pool, classifier])
sentences = [torch.randint(20, (length,)) for length in (4, 7, 5, 6, 3, 8, 5, 4)]
labels = [(tokens < 3).any().long().view(1) for tokens in sentences]

optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _epoch in range(4):
    running = 0.0
    for tokens, label in zip(sentences, labels, strict=False):
        summary, attention = pool(embedding(tokens))
        loss = F.cross_entropy(classifier(summary), label)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        running += loss.item()
    print(f"loss {running / len(sentences):.3f} most attended word {attention.argmax().item()}")

assert all(p.grad.abs().sum() > 0 for p in model.parameters())
