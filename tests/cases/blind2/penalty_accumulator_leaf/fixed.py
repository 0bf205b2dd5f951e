import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class GroupLasso:
    def __init__(self, strength):
        self.strength = strength

    def __call__(self, model):
        total = torch.tensor(0.0)
        for layer in model.modules():
            if isinstance(layer, nn.Linear):
                total += layer.weight.norm(dim=0).sum()
        return self.strength * total


genes = torch.randn(80, 20)
response = genes[:, 3:4] - 2 * genes[:, 7:8]
model = nn.Sequential(nn.Linear(20, 10), nn.Softsign(), nn.Linear(10, 1))
penalty = GroupLasso(0.02)
optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.8)
history = []
for epoch in range(25):
    optimizer.zero_grad()
    loss = F.mse_loss(model(genes), response)
    loss += penalty(model)
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print("selected genes", model[0].weight.norm(dim=0).topk(2).indices.tolist())
assert history[-1] < history[0]
