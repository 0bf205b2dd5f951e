import torch
from torch import nn

torch.manual_seed(0)

def dice_score(probs, masks, threshold=None, eps=1.0):
    if threshold is not None:
        probs = (probs > threshold).to(probs.dtype)
    overlap = (probs * masks).sum()
    return (2 * overlap + eps) / (probs.sum() + masks.sum() + eps)

class DiceLoss(nn.Module):
    def __init__(self, threshold=None):
        super().__init__()
        self.threshold = threshold

    def forward(self, logits, masks):
        return 1 - dice_score(torch.sigmoid(logits), masks, self.threshold)

def validate(model, scans, masks):
    with torch.no_grad():
        return dice_score(torch.sigmoid(model(scans)), masks, threshold=0.5).item()

scans = torch.randn(12, 1, 10, 10)
masks = (scans > 0.4).float()
model = nn.Sequential(nn.Conv2d(1, 6, 3, padding=1), nn.ELU(), nn.Conv2d(6, 1, 1))
criterion = DiceLoss()
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

for _epoch in range(6):
    print("validation dice", validate(model, scans[8:], masks[8:]))
    for x, y in zip(scans[:8].split(4), masks[:8].split(4), strict=False):
        optimizer.zero_grad()
        loss = criterion(model(x), y)
        loss.backward()
        optimizer.step()

assert all(p.grad is not None and p.grad.abs().sum() > 0 for p in model.parameters())
