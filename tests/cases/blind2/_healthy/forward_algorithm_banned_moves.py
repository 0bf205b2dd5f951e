"""A hidden Markov model bans some transitions with minus infinity, and every state stays reachable."""

import math

import torch
from torch import nn

torch.manual_seed(0)


class Chain(nn.Module):
    def __init__(self, states=3, symbols=4):
        super().__init__()
        self.moves = nn.Parameter(0.1 * torch.randn(states, states))
        self.emissions = nn.Parameter(torch.randn(states, symbols))
        self.register_buffer("banned", torch.eye(states, dtype=torch.bool).roll(1, 0))

    def forward(self, sequences):
        moves = self.moves.masked_fill(self.banned, float("-inf")).log_softmax(1)
        emissions = self.emissions.log_softmax(1).T
        belief = emissions[sequences[:, 0]] - math.log(len(moves))
        for symbols in sequences[:, 1:].T:
            belief = torch.logsumexp(belief[:, :, None] + moves, dim=1)
            belief = belief + emissions[symbols]
        return belief.logsumexp(1)


sequences = (torch.randint(3, (24, 1)) + torch.arange(6)) % 3
model, history = Chain(), []
optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
for step in range(15):
    loss = -model(sequences).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
assert history[-1] < history[0] and model.moves.grad.isfinite().all()
