import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class GradientMonitor:
    def __init__(self, model):
        self.norms = {}
        for name, module in model.named_modules():
            if isinstance(module, nn.Conv2d) and module.in_channels > 1:
                module.register_full_backward_hook(self.recorder(name))

    def recorder(self, name):
        def record(module, grad_input, grad_output):
            self.norms[name] = grad_output[0].norm().item()

        return record


def block(inputs, outputs):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3), nn.ReLU())


model = nn.Sequential(block(1, 4), block(4, 4), nn.Flatten(), nn.Linear(64, 2))
monitor = GradientMonitor(model)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
labels = torch.randint(2, (24,))
scans = torch.randn(24, 1, 8, 8) + labels.view(-1, 1, 1, 1)
history = []
for step in range(10):
    optimizer.zero_grad()
    loss = F.cross_entropy(model(scans), labels)
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"loss {history[-1]:.3f}", monitor.norms)
assert history[-1] < history[0]
