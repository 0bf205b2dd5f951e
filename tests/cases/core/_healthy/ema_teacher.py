import copy
import torch
from torch import nn
import torch.nn.functional as F

torch.manual_seed(0)
student = nn.Sequential(nn.Linear(6, 24), nn.ReLU(inplace=True), nn.Linear(24, 3))
for layer in (student[0], student[2]):
    layer.bias.data.zero_()
teacher = copy.deepcopy(student).requires_grad_(False)
optimizer = torch.optim.Adam(student.parameters(), lr=2e-2)
points = torch.randn(96, 6)
labels = points[:, :3].argmax(1)


def follow(decay=0.8):
    for slow, fast in zip(teacher.parameters(), student.parameters(), strict=False):
        slow.data.mul_(decay).add_(fast.data, alpha=1 - decay)


@torch.inference_mode()
def teacher_loss():
    return F.cross_entropy(teacher(points), labels).item()


before = teacher_loss()
for step in range(40):
    logits = student(points + 0.05 * torch.randn_like(points))
    loss = F.cross_entropy(logits, labels) + 0.1 * F.mse_loss(logits, teacher(points))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    # The loss is still referenced here, but its backward is over.
    for p in student.parameters():
        p.data.clamp_(-2.0, 2.0)
    follow()
    if step % 10 == 0:
        print(f"step {step} student {loss.item():.3f} teacher {teacher_loss():.3f}")
assert teacher_loss() < 0.5 * before
