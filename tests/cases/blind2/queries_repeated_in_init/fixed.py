import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

torch.manual_seed(0)


class QueryPooling(nn.Module):
    def __init__(self, batch_size, width=8, slots=2):
        super().__init__()
        self.queries = nn.Parameter(torch.randn(1, slots, width))
        self.batch_size = batch_size
        self.attention = nn.MultiheadAttention(width, 2, batch_first=True)
        self.classify = nn.Linear(slots * width, 2)

    def forward(self, patches):
        pooled, _ = self.attention(self.queries.repeat(self.batch_size, 1, 1), patches, patches)
        return self.classify(pooled.flatten(1))


slides = torch.randn(48, 6, 8)
tumour = (slides[..., 0].amax(1) > 1.2).long()
loader = DataLoader(TensorDataset(slides, tumour), batch_size=16, drop_last=True)
model, history = QueryPooling(batch_size=16), []
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for epoch in range(8):
    total = 0.0
    for patches, labels in loader:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(patches), labels)
        loss.backward()
        optimizer.step()
        total += loss.item()
    history.append(total / len(loader))
print(f"loss {history[0]:.3f} -> {history[-1]:.3f}")
assert history[-1] < history[0] and "queries" in dict(model.named_parameters())
