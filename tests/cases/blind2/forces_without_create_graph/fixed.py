import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class PairPotential(nn.Module):
    def __init__(self):
        super().__init__()
        self.radial = nn.Sequential(nn.Linear(1, 16), nn.Softplus(), nn.Linear(16, 1, bias=False))

    def energy(self, positions):
        i, j = torch.triu_indices(positions.shape[1], positions.shape[1], offset=1)
        distances = (positions[:, i] - positions[:, j]).norm(dim=-1, keepdim=True)
        return self.radial(distances).sum()

    def forward(self, positions):
        positions = positions.clone().requires_grad_()
        (slope,) = torch.autograd.grad(self.energy(positions), positions, create_graph=True)
        return -slope


frames = torch.randn(20, 4, 3)
reference_forces = -(frames - frames.mean(1, keepdim=True))
model = PairPotential()
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
history = []
for epoch in range(15):
    optimizer.zero_grad()
    loss = F.mse_loss(model(frames), reference_forces)
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"force error {history[0]:.3f} -> {history[-1]:.3f}")
assert history[-1] < history[0]
