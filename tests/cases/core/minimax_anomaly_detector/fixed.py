import torch
from torch import nn
import torch.nn.functional as F

torch.manual_seed(0)


class Detector(nn.Module):
    def __init__(self):
        super().__init__()
        self.encode = nn.Sequential(nn.Linear(6, 16), nn.ReLU(inplace=True))
        self.decode = nn.Linear(16, 6)
        self.learned = nn.Linear(16, 4)
        self.prior = nn.Linear(16, 4)

    def forward(self, window):
        code = self.encode(window)
        return self.decode(code), self.learned(code).softmax(-1), self.prior(code).softmax(-1)


@torch.no_grad()
def descend(model, lr=0.05):
    for p in model.parameters():
        if p.grad is not None:
            p -= lr * p.grad


model = Detector()
windows = torch.randn(32, 6)
windows -= windows.mean(0)
history = []
for _epoch in range(10):
    rebuilt, learned, prior = model(windows)
    error = F.mse_loss(rebuilt, windows)
    push_apart = error - 0.5 * F.mse_loss(learned, prior.detach())
    pull_closer = error + 0.5 * F.mse_loss(prior, learned.detach())
    model.zero_grad()
    push_apart.backward(retain_graph=True)
    pull_closer.backward()
    descend(model)
    history.append(error.item())
print(f"reconstruction {history[0]:.3f} -> {history[-1]:.3f}")
assert history[-1] < history[0]
assert all(p.grad.isfinite().all() and p.grad.any() for p in model.parameters())
