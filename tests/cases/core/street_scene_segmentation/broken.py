import torch
from torch import nn

torch.manual_seed(0)

def mean_iou(logits, masks, classes):
    predicted = logits.detach().argmax(dim=1)
    scores = [((predicted == c) & (masks == c)).sum() / ((predicted == c) | (masks == c)).sum() for c in range(classes)]
    return torch.stack(scores).mean().item()

def train_epoch(model, batches, criterion, optimizer):
    model.train()
    for images, masks in batches:
        logits = model(images)
        loss = criterion(logits, masks)
        loss.backward()
        optimizer.zero_grad()
        optimizer.step()
    return loss.item(), mean_iou(logits, masks, classes=3)

images = torch.randn(12, 3, 10, 10)
batches = list(zip(images.split(4), images.argmax(dim=1).split(4), strict=False))
model = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.PReLU(), nn.Conv2d(8, 3, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9, weight_decay=4e-5)
for epoch in range(5):
    loss, iou = train_epoch(model, batches, nn.CrossEntropyLoss(), optimizer)
    print(f"epoch {epoch} loss {loss:.3f} mIoU {iou:.2f}")
