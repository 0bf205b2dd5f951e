import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

class GraphConv(nn.Module):
    def forward(self, x, adjacency):
        return adjacency @ x @ self.weight

class EvolvingGCN(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.seed_weight = nn.Parameter(torch.randn(dim, dim) * 0.3)
        self.evolve = nn.GRUCell(dim, dim)
        self.conv = GraphConv()
        self.readout = nn.Linear(dim, 1)

    def forward(self, snapshots, adjacency):
        state, outputs = self.seed_weight, []
        for x in snapshots:
            state = self.evolve(state, state)
            self.conv.weight = nn.Parameter(state)
            outputs.append(self.readout(torch.tanh(self.conv(x, adjacency))))
        return torch.stack(outputs).squeeze(-1)

links = (torch.rand(12, 12) < 0.2).float() + torch.eye(12)
adjacency = links / links.sum(dim=1, keepdim=True)
snapshots = torch.randn(3, 12, 6)
targets = (adjacency @ snapshots).sum(dim=-1)

model = EvolvingGCN(6)
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
history = []
for _epoch in range(25):
    optimizer.zero_grad()
    loss = F.mse_loss(model(snapshots, adjacency), targets)
    loss.backward()
    optimizer.step()
    history.append(loss.detach())
print("first and last loss:", float(history[0]), float(history[-1]))
