import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

class HistoryEncoder(nn.Module):
    def __init__(self, entities, dim, max_steps):
        super().__init__()
        self.dim, self.max_steps = dim, max_steps
        self.entity = nn.Embedding(entities, dim)
        self.attention = nn.Sequential(nn.Linear(dim, dim), nn.Tanh(), nn.Linear(dim, 1, bias=False))
        self.recurrent = nn.GRU(2 * dim, dim, batch_first=True)
        self.predict = nn.Linear(dim, entities)

    def forward(self, subjects, neighbours):
        batch, steps, _ = neighbours.shape
        sequence = torch.zeros(batch, self.max_steps, 2 * self.dim)
        for t in range(steps):
            around = self.entity(neighbours[:, t])
            summary = (self.attention(around).softmax(dim=1) * around).sum(dim=1)
            sequence[:, t, :self.dim] = self.entity(subjects)
            sequence[:, t, self.dim:] = summary
        return self.predict(self.recurrent(sequence)[0][:, steps - 1])

subjects = torch.randint(15, (20,))
neighbours = torch.randint(15, (20, 3, 4))
next_object = neighbours[:, -1, 0]

model = HistoryEncoder(entities=15, dim=8, max_steps=4)
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
for _epoch in range(12):
    scores = model(subjects, neighbours)
    loss = F.cross_entropy(scores, next_object)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
hits = (scores.detach().topk(3).indices == next_object[:, None]).any(dim=1)
print(f"loss {loss.item():.3f} hits@3 {hits.float().mean():.2f}")

assert all(p.grad is not None and p.grad.abs().sum() > 0 for p in model.parameters())
