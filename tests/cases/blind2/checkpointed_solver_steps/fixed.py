import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)


class NeuralODE(nn.Module):
    def __init__(self, dt=0.1):
        super().__init__()
        self.field = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 2))
        self.dt = dt

    def segment(self, state):
        for _ in range(3):
            middle = state + self.dt / 2 * self.field(state)
            state = state + self.dt * self.field(middle)
        return state

    def forward(self, state, segments=3):
        for _ in range(segments):
            state = checkpoint(self.segment, state, use_reentrant=False)
        return state


start = torch.randn(32, 2)
end = start @ torch.tensor([[0.6, -0.8], [0.8, 0.6]])
model, history = NeuralODE(), []
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
for iteration in range(10):
    optimizer.zero_grad()
    loss = (model(start) - end).square().mean()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"end-point error {history[-1]:.4f}")
assert history[-1] < history[0]
