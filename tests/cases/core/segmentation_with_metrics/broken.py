import torch
from torch import nn
import torch.nn.functional as F

torch.manual_seed(0)


def dice_loss(probs, masks):
    overlap = (probs * masks).sum()
    return 1 - (2 * overlap + 1) / (probs.sum() + masks.sum() + 1)


def objective(logits, probs, masks):
    return dice_loss(probs, masks) + 0.2 * F.binary_cross_entropy_with_logits(logits, masks)


def pixel_accuracy(probs, masks):
    decided = probs.data
    decided.round_()
    return (decided == masks).float().mean().item()


model = nn.Sequential(nn.Conv2d(1, 6, 3, padding=1), nn.ReLU(inplace=True), nn.Conv2d(6, 1, 3, padding=1))
model[2].bias.data.fill_(-0.2)
optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
images = torch.randn(4, 1, 10, 10)
masks = (images > 0.5).float()


def compute_gradients():
    optimizer.zero_grad()
    logits = model(images)
    probs = torch.sigmoid(logits)
    loss = objective(logits, probs, masks)
    accuracy = pixel_accuracy(probs, masks)
    loss.backward()
    return loss.item(), accuracy


for _step in range(8):
    print("loss {:.3f} accuracy {:.2f}".format(*compute_gradients()))
    optimizer.step()
