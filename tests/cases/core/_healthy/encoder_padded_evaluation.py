import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
tokens = torch.randint(1, 12, (16, 7))
padding = torch.arange(7) >= (3 + torch.arange(16) % 5)[:, None]
tokens = tokens.masked_fill(padding, 0)
tags = (tokens % 3).masked_fill(padding, -100)

embed = nn.Embedding(12, 16, padding_idx=0)
encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 32, dropout=0.1, batch_first=True), num_layers=2)
head = nn.Linear(16, 3)
model = nn.ModuleList([embed, encoder, head])
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

for _step in range(20):
    logits = head(encoder(embed(tokens), src_key_padding_mask=padding))
    loss = F.cross_entropy(logits.transpose(1, 2), tags)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

model.eval()
with torch.no_grad():
    hidden = encoder(embed(tokens), src_key_padding_mask=padding)
    accuracy = (head(hidden).argmax(-1) == tags)[~padding].float().mean().item()
print(loss.item(), accuracy, hidden[padding].abs().max().item())

# The inference fast path of the encoder returns exact zeros at padded positions.
assert hidden.shape == (16, 7, 16) and torch.equal(hidden[padding], torch.zeros(int(padding.sum()), 16))
assert accuracy > 0.9
