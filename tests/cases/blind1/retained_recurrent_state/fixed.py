import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
cell = nn.GRUCell(1, 8)
readout = nn.Linear(8, 1)
optimizer = torch.optim.Adam([*cell.parameters(), *readout.parameters()], lr=0.01)
wave = torch.sin(torch.arange(61) / 3).view(-1, 1, 1)

hidden = torch.zeros(1, 8)
for start in range(0, 60, 10):
    loss = 0
    for t in range(start, start + 10):
        hidden = cell(wave[t], hidden)
        loss = loss + F.mse_loss(readout(hidden), wave[t + 1])
    optimizer.zero_grad()
    loss.backward()
    hidden = hidden.detach()
    optimizer.step()
assert cell.weight_hh.grad.any()
