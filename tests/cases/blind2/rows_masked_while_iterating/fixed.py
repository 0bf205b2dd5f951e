import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class DocumentEncoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(25, 8)
        self.project = nn.Linear(8, 8)
        self.topic = nn.Linear(8, 2)

    def forward(self, ids, lengths):
        states = self.project(self.words(ids))
        for index, length in enumerate(lengths):
            states[index, length:] = 0
        return self.topic(states.sum(1) / torch.tensor(lengths)[:, None])


ids = torch.randint(25, (16, 7))
lengths = torch.randint(2, 7, (16,)).tolist()
topics = ids[:, 0] % 2
model, history = DocumentEncoder(), []
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
for epoch in range(12):
    optimizer.zero_grad()
    loss = F.cross_entropy(model(ids, lengths), topics)
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"loss {history[0]:.3f} -> {history[-1]:.3f}")
assert history[-1] < history[0]
