import torch
from torch import nn

torch.manual_seed(0)


class AssayModel(nn.Module):
    def __init__(self, descriptors, assays):
        super().__init__()
        self.trunk = nn.Sequential(nn.Linear(descriptors, 20), nn.Tanh())
        self.readout = nn.Linear(20, assays)

    def forward(self, molecules):
        return self.readout(self.trunk(molecules))


def observed_error(predicted, measured):
    return ((predicted - measured) ** 2).nanmean()


molecules = torch.randn(64, 9)
measured = molecules @ torch.randn(9, 3)
measured[40::5, 1] = float("nan")
model, history = AssayModel(9, 3), []
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for epoch in range(5):
    for x, y in zip(molecules.split(16), measured.split(16)):
        loss = observed_error(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    history.append(loss.item())
    print(f"epoch {epoch}: {history[-1]:.3f}")
