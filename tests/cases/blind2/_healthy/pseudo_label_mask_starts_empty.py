"""The confidence mask comes from a comparison and lets nothing through at first, so the unlabelled term starts at zero."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


def consistency(model, unlabelled, threshold=0.9):
    with torch.no_grad():
        confidence, guesses = model(unlabelled).softmax(1).max(1)
    keep = confidence.ge(threshold).float()
    strong = unlabelled + 0.3 * torch.randn_like(unlabelled)
    return (F.cross_entropy(model(strong), guesses, reduction="none") * keep).mean(), keep.mean().item()


model = nn.Sequential(nn.Linear(5, 16), nn.ReLU(), nn.Linear(16, 3))
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
labelled, unlabelled = torch.randn(24, 5), torch.randn(96, 5)
labels = labelled[:, :3].argmax(1)
history, used = [], []
for step in range(30):
    supervised = F.cross_entropy(model(labelled), labels)
    unsupervised, share = consistency(model, unlabelled)
    optimizer.zero_grad()
    (supervised + unsupervised).backward()
    optimizer.step()
    history.append(supervised.item())
    used.append(share)
assert history[-1] < history[0] and used[0] == 0 < used[-1]
