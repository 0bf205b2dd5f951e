import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class LinkPredictor(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(6, 12), nn.Linear(12, 8)

    def encode(self, features, adjacency):
        return self.second(adjacency @ self.first(features).relu())

    def score(self, nodes, edges):
        return (nodes[edges[:, 0]] * nodes[edges[:, 1]]).sum(1)


features = torch.randn(24, 6)
adjacency = F.normalize(torch.eye(24) + (torch.rand(24, 24) < 0.05), p=1)
edges = torch.randint(24, (96, 2))
linked = (features[edges[:, 0], 0] * features[edges[:, 1], 0] > 0).float()
model, history = LinkPredictor(), []
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
for epoch in range(12):
    optimizer.zero_grad()
    total = 0.0
    for batch, target in zip(edges.split(32), linked.split(32)):
        nodes = model.encode(features, adjacency)
        loss = F.binary_cross_entropy_with_logits(model.score(nodes, batch), target) / 3
        loss.backward()
        total += loss.item()
    optimizer.step()
    history.append(total)
print(f"link loss {history[0]:.3f} -> {history[-1]:.3f}")
assert history[-1] < history[0]
