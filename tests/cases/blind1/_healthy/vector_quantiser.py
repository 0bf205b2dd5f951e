import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
encoder, decoder, book = nn.Linear(6, 3), nn.Linear(3, 6), nn.Embedding(16, 3)
optimizer = torch.optim.Adam(nn.ModuleList([encoder, decoder, book]).parameters(), lr=0.005)
x = torch.randn(40, 2) @ torch.randn(2, 6)
history = []
for _ in range(80):
    z = encoder(x)
    code = book(torch.cdist(z, book.weight).argmin(1))
    loss = F.mse_loss(decoder(z + (code - z).detach()), x)
    loss = loss + F.mse_loss(code, z.detach()) + F.mse_loss(z, code.detach())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
assert history[-1] < history[0]
