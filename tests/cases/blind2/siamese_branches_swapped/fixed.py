import copy

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Bootstrap(nn.Module):
    def __init__(self):
        super().__init__()
        self.online = nn.Sequential(nn.Linear(12, 24), nn.ReLU(), nn.Linear(24, 8))
        self.momentum = copy.deepcopy(self.online).requires_grad_(False)
        self.predictor = nn.Linear(8, 8)

    def encode(self, view, use_momentum):
        encoder = self.momentum if use_momentum else self.online
        with torch.set_grad_enabled(not use_momentum):
            return encoder(view)

    def forward(self, first, second):
        guess = self.predictor(self.encode(first, use_momentum=False))
        return 1 - F.cosine_similarity(guess, self.encode(second, use_momentum=True)).mean()

    @torch.no_grad()
    def follow(self, rate=0.02):
        for slow, fast in zip(self.momentum.parameters(), self.online.parameters()):
            slow.lerp_(fast, rate)


model, data, history = Bootstrap(), torch.randn(48, 12), []
optimizer = torch.optim.Adam([*model.online.parameters(), *model.predictor.parameters()], lr=5e-3)
for step in range(20):
    loss = model(F.dropout(data, 0.1), F.dropout(data, 0.1))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    model.follow()
    history.append(loss.item())
print(f"alignment loss {history[-1]:.3f}")
assert history[-1] < history[0] and model.online[0].weight.grad is not None
