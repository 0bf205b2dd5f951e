import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
backbone = nn.Sequential(nn.Linear(10, 16), nn.ReLU()).eval()


@torch.inference_mode()
def extract(batches):
    return [backbone(batch) for batch in batches]


images, labels = torch.randn(4, 8, 10), torch.randint(3, (4, 8))
cache = extract(images)
probe = nn.Linear(16, 3)
optimizer = torch.optim.SGD(probe.parameters(), lr=0.1)
for features, target in zip(cache, labels, strict=True):
    optimizer.zero_grad()
    F.cross_entropy(probe(features), target).backward()
    optimizer.step()
