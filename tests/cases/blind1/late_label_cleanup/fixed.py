import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
tagger = nn.Sequential(nn.Embedding(25, 8), nn.Linear(8, 5))
optimizer = torch.optim.Adam(tagger.parameters(), lr=0.01)


def describe_batch(labels):
    labels = labels.clamp(min=0)
    return torch.bincount(labels).tolist()


for step in range(1, 61):
    words = torch.randint(25, (30,))
    labels = (words % 5).masked_fill(words > 20, -100)
    loss = F.cross_entropy(tagger(words), labels)
    if step % 40 == 0:
        print(step, loss.item(), describe_batch(labels))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
assert loss < 1
