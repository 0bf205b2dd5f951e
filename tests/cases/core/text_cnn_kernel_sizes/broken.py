import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

class TextCNN(nn.Module):
    def __init__(self, vocabulary, dim, widths, filters):
        super().__init__()
        self.embed = nn.Embedding(vocabulary, dim)
        self.convs = [nn.Conv1d(dim, filters, width) for width in widths]
        self.drop = nn.Dropout(0.1)
        self.out = nn.Linear(filters * len(widths), 2)

    def forward(self, tokens):
        x = self.embed(tokens).transpose(1, 2)
        pooled = [F.relu(conv(x)).amax(dim=2) for conv in self.convs]
        return self.out(self.drop(torch.cat(pooled, dim=1)))

tokens = torch.randint(40, (64, 12))
sentiment = (tokens < 2).any(dim=1).long()
model = TextCNN(vocabulary=40, dim=8, widths=(2, 3, 4), filters=4)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

for epoch in range(6):
    losses = []
    for x, y in zip(tokens.split(16), sentiment.split(16), strict=False):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    print(epoch, torch.tensor(losses).mean())
