import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Summary(nn.Module):
    def __init__(self):
        super().__init__()
        self.score = nn.Linear(6, 1)
        self.classify = nn.Linear(6, 4)

    def forward(self, frames):
        scores = self.score(frames).squeeze(-1)
        best = scores.topk(3, dim=1).indices
        chosen = frames.gather(1, best.unsqueeze(-1).expand(-1, -1, 6))
        return self.classify(chosen.mean(1))


model = Summary()
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
clips, labels = torch.randn(16, 10, 6), torch.randint(4, (16,))
for _ in range(10):
    loss = F.cross_entropy(model(clips), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
