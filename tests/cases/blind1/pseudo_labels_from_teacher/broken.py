import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
teacher = nn.Linear(6, 3)
student = nn.Sequential(nn.Linear(6, 6), nn.ELU(), nn.Linear(6, 3))
optimizer = torch.optim.Adam(student.parameters(), lr=0.02)


def distil(x):
    with torch.inference_mode():
        guess = teacher(x).argmax(1)
    noisy = x + 0.1 * torch.randn_like(x)
    return F.cross_entropy(student(noisy), guess)


for _ in range(6):
    optimizer.zero_grad()
    distil(torch.randn(16, 6)).backward()
    optimizer.step()
