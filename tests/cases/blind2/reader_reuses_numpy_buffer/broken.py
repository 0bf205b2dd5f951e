import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class ChunkReader:
    def __init__(self, records, size):
        self.records, self.size = records, size
        self.buffer = np.empty((size, records.shape[1]), dtype=np.float32)

    def __iter__(self):
        for start in range(0, len(self.records), self.size):
            np.copyto(self.buffer, self.records[start:start + self.size])
            yield torch.from_numpy(self.buffer)


records = np.random.default_rng(0).normal(size=(64, 6)).astype(np.float32)
targets = torch.tensor(records[:, :2] - records[:, 2:4])
model = nn.Sequential(nn.Linear(6, 16), nn.Tanh(), nn.Linear(16, 2))
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
reader = ChunkReader(records, 16)


def predict_all():
    return torch.cat([model(chunk) for chunk in reader])


history = []
for epoch in range(30):
    optimizer.zero_grad()
    loss = F.mse_loss(predict_all(), targets)
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"error {history[0]:.3f} -> {history[-1]:.3f}")
