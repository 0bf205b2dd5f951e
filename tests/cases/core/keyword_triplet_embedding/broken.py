import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

class UnitSphere(nn.Module):
    def forward(self, x):
        return x.data / x.data.norm(dim=1, keepdim=True)

class TripletLoss(nn.Module):
    def __init__(self, margin):
        super().__init__()
        self.margin = margin

    def forward(self, anchor, positive, negative):
        near = (anchor - positive).pow(2).sum(dim=1)
        far = (anchor - negative).pow(2).sum(dim=1)
        loss = F.relu(near - far + self.margin).mean()
        loss.requires_grad = True
        return loss, (near < far).float().mean().item()

keywords = torch.randn(6, 20)

def utterances(labels):
    return keywords[labels] + torch.randn(len(labels), 20)

encoder = nn.Sequential(nn.Linear(20, 32), nn.Tanh(), nn.Linear(32, 8), UnitSphere())
criterion = TripletLoss(margin=1.0)
optimizer = torch.optim.Adam(encoder.parameters(), lr=0.01)
for _step in range(20):
    same = torch.randint(6, (32,))
    other = (same + torch.randint(1, 6, (32,))) % 6
    loss, ordered = criterion(encoder(utterances(same)), encoder(utterances(same)), encoder(utterances(other)))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(f"loss {loss.item():.3f}, correctly ordered {ordered:.0%}")
