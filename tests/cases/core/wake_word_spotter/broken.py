import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

clips = torch.randn(64, 5, 12)
labels = (clips[:, 0].mean(dim=1) > 0).float()
model = nn.Sequential(nn.Conv1d(5, 8, 3, padding=1), nn.ReLU(inplace=True), nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(8, 1))
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=4, gamma=0.5)

def train_epoch():
    model.train()
    total = 0.0
    for x, y in zip(clips[:48].split(16), labels[:48].split(16), strict=False):
        loss = F.binary_cross_entropy_with_logits(model(x).squeeze(1), y)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 5.0)
        optimizer.step()
        total += loss.item()
    return total / 3

@torch.no_grad()
def accuracy():
    model.eval()
    return ((model(clips[48:]).squeeze(1) > 0) == labels[48:].bool()).float().mean().item()

history = []
for epoch in range(8):
    history.append(train_epoch())
    scheduler.step()
    print(epoch, history[-1], accuracy())
