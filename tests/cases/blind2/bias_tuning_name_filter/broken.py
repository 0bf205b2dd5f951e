import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(8, 32), nn.LayerNorm(32), nn.ReLU())
        self.output = nn.Linear(32, 3)

    def forward(self, x):
        return self.output(self.encoder(x))


def tune_only(model, kinds):
    for name, parameter in model.named_parameters():
        parameter.requires_grad = name in kinds


model = Tagger()
tune_only(model, {"bias"})
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
rows = torch.randn(64, 8)
tags = rows[:, :3].argmax(1)
importance, history = torch.zeros(8), []
for step in range(20):
    inputs = rows.clone().requires_grad_()
    loss = F.cross_entropy(model(inputs), tags)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    importance += inputs.grad.abs().mean(0)
    history.append(loss.item())
print(f"loss {history[-1]:.3f}, most important column {importance.argmax().item()}")
