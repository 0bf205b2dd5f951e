import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(5, 8), nn.ReLU(), nn.Linear(8, 2))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
data = {phase: (torch.randn(20, 5), torch.randint(2, (20,))) for phase in ("val", "training")}


def forward_pass(phase):
    inputs, labels = data[phase]
    with torch.set_grad_enabled(phase == "train"):
        return F.cross_entropy(model(inputs), labels)


for epoch in range(4):
    with torch.no_grad():
        print(epoch, forward_pass("val").item())
    optimizer.zero_grad()
    forward_pass("training").backward()
    optimizer.step()
