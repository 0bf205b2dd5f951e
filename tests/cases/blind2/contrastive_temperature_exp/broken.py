import math

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class DualEncoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.image_tower = nn.Linear(14, 8)
        self.text_tower = nn.Linear(10, 8)
        self.log_scale = nn.Parameter(torch.tensor(math.log(5.0)))

    def forward(self, images, texts):
        images = F.normalize(self.image_tower(images), dim=-1)
        texts = F.normalize(self.text_tower(texts), dim=-1)
        return math.exp(self.log_scale) * images @ texts.T


def symmetric_loss(similarity):
    pairs = torch.arange(len(similarity))
    return (F.cross_entropy(similarity, pairs) + F.cross_entropy(similarity.T, pairs)) / 2


concepts = torch.randn(32, 6)
images, texts = concepts @ torch.randn(6, 14), concepts @ torch.randn(6, 10)
model = DualEncoder()
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
history = []
for step in range(25):
    loss = symmetric_loss(model(images, texts))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
    if step % 8 == 0:
        print(f"step {step} loss {history[-1]:.3f} log-scale {model.log_scale.item():.3f}")
