import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class GraphLayer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linear = nn.Linear(width, width)

    def forward(self, nodes, adjacency):
        return nodes + F.relu(self.linear(adjacency @ nodes))


class NodeClassifier(nn.Module):
    def __init__(self, depth=3):
        super().__init__()
        self.embed = nn.Linear(5, 12)
        self.layers = nn.ModuleList(GraphLayer(12) for _ in range(depth))
        self.out = nn.Linear(12, 2)

    def forward(self, features, adjacency):
        x = self.embed(features)
        for layer in self.layers:
            x = layer(x, adjacency)
        return self.out(x)


adjacency = F.normalize((torch.rand(30, 30) < 0.15) + torch.eye(30), p=1)
features = torch.randn(30, 5)
labels = ((adjacency @ adjacency @ features)[:, 0] > 0).long()
model, history = NodeClassifier(), []
optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
for epoch in range(20):
    optimizer.zero_grad()
    loss = F.cross_entropy(model(features, adjacency)[:20], labels[:20])
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"training loss {history[-1]:.3f}")
assert history[-1] < history[0] and all(p.grad is not None for p in model.parameters())
