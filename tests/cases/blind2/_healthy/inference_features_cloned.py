"""Features made under inference_mode are cloned outside it before a probe trains on them."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


def extract(backbone, images):
    backbone.eval()
    with torch.inference_mode():
        features = torch.cat([backbone(batch) for batch in images.split(16)])
        features -= features.mean(0)
        features /= features.std(0) + 1e-6
    return features.clone()


backbone = nn.Sequential(nn.Conv2d(1, 6, 3), nn.BatchNorm2d(6), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
labels = torch.randint(2, (48,))
features = extract(backbone, torch.randn(48, 1, 8, 8) + labels.view(-1, 1, 1, 1))
probe = nn.Linear(6, 2)
optimizer = torch.optim.SGD(probe.parameters(), lr=0.2)
history = []
for epoch in range(15):
    optimizer.zero_grad()
    loss = F.cross_entropy(probe(features), labels)
    loss.backward()
    optimizer.step()
    history.append(loss.item())
assert history[-1] < history[0]
