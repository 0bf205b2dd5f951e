import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
encoder = nn.Sequential(nn.Linear(32, 256), nn.ReLU(), nn.Linear(256, 8)).eval()


def build_index(batches):
    vectors = []
    for batch in batches:
        vector = F.normalize(encoder(batch), dim=1)
        vectors.append(vector.cpu())
    return torch.cat(vectors)


index = build_index(torch.randn(64, 32) for _ in range(150))
print((index @ index[0]).topk(3).indices)
