import copy

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


def load_teacher():
    net = nn.Sequential(nn.Linear(10, 24), nn.GELU(), nn.Linear(24, 24), nn.GELU(), nn.Linear(24, 5))
    net.requires_grad_(False)
    return net.eval()


def shrink(teacher):
    """Start from the teacher's first and last layers."""
    student = copy.deepcopy(teacher)
    del student[2:4]
    return student.train()


def distillation_loss(student_logits, teacher_logits, temperature=2.0):
    soft = F.softmax(teacher_logits / temperature, dim=-1)
    return F.kl_div(F.log_softmax(student_logits / temperature, dim=-1), soft, reduction="batchmean")


teacher = load_teacher()
student = shrink(teacher)
optimizer = torch.optim.AdamW(student.parameters(), lr=5e-3)
unlabelled = torch.randn(96, 10)
history = []
for epoch in range(8):
    for batch in unlabelled.split(32):
        loss = distillation_loss(student(batch), teacher(batch))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    history.append(loss.item())
    print(f"epoch {epoch}: KL {history[-1]:.5f}")
