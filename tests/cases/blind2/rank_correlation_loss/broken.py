import torch
from torch import nn

torch.manual_seed(0)


def ranks(values):
    return values.argsort().argsort().float()


def spearman(predicted, actual):
    a, b = ranks(predicted), ranks(actual)
    a, b = a - a.mean(), b - b.mean()
    return (a * b).sum() / (a.norm() * b.norm())


class QualityScorer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(width, 16), nn.Tanh(), nn.Linear(16, 1, bias=False))

    def forward(self, descriptors):
        return self.layers(descriptors).flatten()


descriptors = torch.randn(48, 7)
opinion_scores = descriptors @ torch.randn(7)
scorer = QualityScorer(7)
optimizer = torch.optim.Adam(scorer.parameters(), lr=0.01)
history = []
for step in range(20):
    loss = 1 - spearman(scorer(descriptors), opinion_scores)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"correlation {1 - history[-1]:.3f}")
