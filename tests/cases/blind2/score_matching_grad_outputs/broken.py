import torch
from torch import nn

torch.manual_seed(0)


class Energy(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(2, 24), nn.Softplus(), nn.Linear(24, 1, bias=False))

    def forward(self, x):
        return self.net(x).squeeze(-1)

    def score(self, x):
        x = x.requires_grad_()
        energy = self(x)
        return -torch.autograd.grad(energy, x, create_graph=True)[0]


def denoising_score_loss(model, data, sigma=0.5):
    noise = torch.randn_like(data)
    return (sigma * model.score(data + sigma * noise) + noise).square().mean()


data = 0.2 * torch.randn(256, 2)
model, history = Energy(), []
optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
for step in range(25):
    loss = denoising_score_loss(model, data)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"score loss {history[0]:.3f} -> {history[-1]:.3f}")
