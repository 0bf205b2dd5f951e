import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class ActivationLog:
    def __init__(self, layer):
        self.outputs = []
        layer.register_forward_hook(self.save)

    def save(self, module, inputs, output):
        self.outputs.append(output)

    def dead_fraction(self):
        return (torch.cat(self.outputs[-4:]).amax(0) == 0).float().mean().item()


def accuracy(model, x, y):
    return (model(x).argmax(1) == y).float().mean().item()


model = nn.Sequential(nn.Linear(16, 64), nn.ReLU(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 4))
log = ActivationLog(model[3])
optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
held_out = torch.randn(128, 16)
history = []
for step in range(50):
    x = torch.randn(32, 16)
    loss = F.cross_entropy(model(x), x[:, :4].argmax(1))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(accuracy(model, held_out, held_out[:, :4].argmax(1)))
print(f"accuracy {history[-1]:.2f}, dead units {log.dead_fraction():.2f}")
