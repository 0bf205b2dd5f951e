import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

class GatedNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(2, 8, 3, padding=1)
        self.excite = nn.Linear(8, 8)
        self.head = nn.Linear(8, 1)

    def forward(self, x):
        maps = F.relu(self.conv(x), inplace=True)
        gate = torch.sigmoid(self.excite(maps.mean(dim=2)))
        gate *= 2
        return self.head((maps * gate.unsqueeze(2)).mean(dim=2))

traces = torch.randn(24, 2, 16) + torch.randn(24, 2, 1)
load = traces[:, 0].mean(dim=1, keepdim=True)
traces /= traces.std()
model = GatedNet()
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

history = []
for _step in range(20):
    optimizer.zero_grad()
    with torch.autograd.graph.save_on_cpu():
        loss = F.mse_loss(model(traces), load)
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(history[0], history[-1])
