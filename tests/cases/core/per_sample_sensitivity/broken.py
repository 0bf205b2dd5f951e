import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

def train(model, patients, outcomes):
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _epoch in range(15):
        optimizer.zero_grad()
        loss = F.mse_loss(model(patients).squeeze(-1), outcomes)
        loss.backward()
        optimizer.step()
    return loss.item()

def sensitivity(model, patients, row):
    patients = patients.detach().requires_grad_()
    risk = model(patients).squeeze(-1)
    patient = patients[row]
    (slope,) = torch.autograd.grad(risk[row], patient)
    return slope

patients = torch.randn(40, 5)
outcomes = patients[:, 0] - 2 * patients[:, 3]
model = nn.Sequential(nn.Linear(5, 12), nn.Tanh(), nn.Linear(12, 1))
print("training loss", train(model, patients, outcomes))

model.eval()
for row in range(3):
    slope = sensitivity(model, patients, row)
    print("patient", row, "most influential feature", slope.abs().argmax().item())
