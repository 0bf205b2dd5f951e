import torch
from torch import nn
import torch.nn.functional as F

torch.manual_seed(0)


class CausalModel(nn.Module):
    def __init__(self, vocab=12, width=16, length=8):
        super().__init__()
        self.embed = nn.Embedding(vocab, width, padding_idx=0)
        self.position = nn.Parameter(0.1 * torch.randn(length, width))
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.head = nn.Linear(width, vocab)
        self.register_buffer("future", torch.full((length, length), float("-inf")).triu(1))

    def forward(self, tokens):
        x = self.embed(tokens)
        x += self.position
        q, k, v = self.qkv(x).chunk(3, dim=-1)
        scores = q @ k.transpose(1, 2)
        scores /= q.size(-1) ** 0.5
        # Padding is on the right, so every query still sees the first token.
        scores += self.future
        scores.masked_fill_((tokens == 0).unsqueeze(1), float("-inf"))
        logits = self.head(x + scores.softmax(-1) @ v)
        logits[..., 0] = float("-inf")
        return logits


lines = [(torch.arange(length) + start) % 11 + 1 for start, length in enumerate((9, 6, 3, 8, 5, 9))]
text = nn.utils.rnn.pad_sequence(lines, batch_first=True)
targets = text[:, 1:].masked_fill(text[:, 1:] == 0, -100)
model = CausalModel()
optimizer = torch.optim.Adam(model.parameters(), lr=2e-2)

history = []
for _step in range(25):
    loss = F.cross_entropy(model(text[:, :-1]).flatten(0, 1), targets.flatten())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
assert all(p.grad.isfinite().all() and p.grad.any() for p in model.parameters())
assert history[-1] < 0.3 * history[0]
