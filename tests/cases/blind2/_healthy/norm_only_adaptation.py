"""At test time only the normalisation's affine parameters train, inside an enable_grad within a no_grad loop."""

import torch
from torch import nn

torch.manual_seed(0)


def prepare(model):
    model.requires_grad_(False)
    for module in model.modules():
        if isinstance(module, nn.BatchNorm1d):
            module.requires_grad_(True)
    return torch.optim.SGD([p for p in model.parameters() if p.requires_grad], lr=0.5)


@torch.enable_grad()
def adapt(model, optimizer, x):
    logits = model(x)
    entropy = -(logits.softmax(1) * logits.log_softmax(1)).sum(1).mean()
    entropy.backward()
    optimizer.step()
    optimizer.zero_grad()
    return logits.argmax(1), entropy.item()


model = nn.Sequential(nn.Linear(6, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, 3))
optimizer = prepare(model)
shifted = 1 + 2 * torch.randn(64, 6)
history, predictions = [], []
with torch.no_grad():
    for _ in range(15):
        classes, entropy = adapt(model, optimizer, shifted)
        predictions.append(classes)
        history.append(entropy)
assert history[-1] < history[0]
