import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Attention(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.scale = width**-0.5

    def forward(self, x):
        q, k, v = self.qkv(x).unflatten(-1, (3, -1)).unbind(-2)
        q.mul_(self.scale)
        return (q @ k.mT).softmax(-1) @ v


attention = Attention(8)
optimizer = torch.optim.AdamW(attention.parameters())
for _ in range(3):
    tokens = torch.randn(2, 5, 8)
    optimizer.zero_grad()
    F.mse_loss(attention(tokens), tokens).backward()
    optimizer.step()
