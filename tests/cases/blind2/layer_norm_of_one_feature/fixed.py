import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class DemandForecaster(nn.Module):
    def __init__(self, hidden=12, outputs=1):
        super().__init__()
        self.rnn = nn.GRU(1, hidden, batch_first=True)
        self.project = nn.Linear(hidden, outputs)
        self.norm = nn.LayerNorm(hidden)

    def forward(self, window):
        _, state = self.rnn(window)
        return self.project(self.norm(state[-1]))


def windows(series, length):
    rows = series.unfold(0, length + 1, 1)
    return rows[:, :-1, None], rows[:, -1:]


past, future = windows(0.5 + torch.sin(torch.arange(70) / 3), 6)
model = DemandForecaster()
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
history = []
for epoch in range(20):
    optimizer.zero_grad()
    loss = F.mse_loss(model(past), future)
    loss.backward()
    optimizer.step()
    history.append(loss.item())
with torch.no_grad():
    print("forecasts", model(past[:4]).flatten().tolist())
assert history[-1] < history[0] / 3
