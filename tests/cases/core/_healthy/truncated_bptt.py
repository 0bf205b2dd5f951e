import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
WINDOW = 8

class CharModel(nn.Module):
    def __init__(self, symbols, dim):
        super().__init__()
        self.embed = nn.Embedding(symbols, dim)
        self.lstm = nn.LSTM(dim, dim, batch_first=True)
        self.out = nn.Linear(dim, symbols)

    def forward(self, tokens, state):
        hidden, state = self.lstm(self.embed(tokens), state)
        return self.out(hidden), state

def cut_history(state):
    return tuple(part.detach() for part in state)

phrase = torch.tensor([0, 1, 2, 1, 3, 4, 1, 5])
stream = torch.stack([phrase.roll(shift).repeat(7) for shift in range(4)])
model = CharModel(symbols=6, dim=16)
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

losses = []
for _epoch in range(6):
    state = None
    for begin in range(0, stream.shape[1] - WINDOW, WINDOW):
        logits, state = model(stream[:, begin:begin + WINDOW], state)
        loss = F.cross_entropy(logits.flatten(0, 1), stream[:, begin + 1:begin + WINDOW + 1].flatten())
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        state = cut_history(state)
        losses.append(loss.item())

assert losses[-1] < 0.3 * losses[0]
