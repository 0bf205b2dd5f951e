import torch
import torch.nn.functional as F
from accelerate import Accelerator
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

torch.manual_seed(0)


def parameter_groups(model, weight_decay):
    named = model.named_parameters()
    matrices = [p for _, p in named if p.ndim > 1]
    vectors = [p for _, p in named if p.ndim <= 1]
    return [{"params": matrices, "weight_decay": weight_decay}, {"params": vectors, "weight_decay": 0.0}]


accelerator = Accelerator(cpu=True)
x = torch.randn(96, 8)
y = 2 + x[:, :2] * x[:, 2:4]
loader = DataLoader(TensorDataset(x, y), batch_size=24)
model = nn.Sequential(nn.Linear(8, 24), nn.LayerNorm(24), nn.GELU(), nn.Linear(24, 2))
optimizer = torch.optim.AdamW(parameter_groups(model, 0.05), lr=0.01)
model, optimizer, loader = accelerator.prepare(model, optimizer, loader)

history = []
for epoch in range(5):
    total = 0.0
    for inputs, targets in loader:
        loss = F.mse_loss(model(inputs), targets)
        accelerator.backward(loss)
        optimizer.step()
        model.zero_grad()
        total += loss.item()
    history.append(total / len(loader))
    accelerator.print(f"epoch {epoch} loss {history[-1]:.3f}")
