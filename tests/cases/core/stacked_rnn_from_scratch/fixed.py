import torch
from torch import nn
import torch.nn.functional as F

torch.manual_seed(0)


class StackedRNN(nn.Module):
    def __init__(self, n_in, width, depth):
        super().__init__()
        self.width = width
        self.from_below = nn.ModuleList(nn.Linear(width if i else n_in, width) for i in range(depth))
        self.from_past = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))
        self.readout = nn.Linear(width, 1)

    def forward(self, series):
        batch, length, _ = series.shape
        state = [series.new_zeros(batch, self.width) for _ in self.from_past]
        outputs = series.new_zeros(batch, length, 1)
        for t in range(length):
            below = series[:, t]
            for level in range(len(self.from_past)):
                mixed = self.from_below[level](below)
                mixed += self.from_past[level](state[level])
                below = torch.tanh(mixed)
                state[level] = below
            outputs[:, t] = self.readout(below)
        return outputs


model = StackedRNN(2, 12, 2)
optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
series = torch.randn(8, 5, 2)
target = series.sum(-1, keepdim=True).cumsum(1)

history = []
for _epoch in range(10):
    optimizer.zero_grad()
    loss = F.mse_loss(model(series), target)
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"loss {history[0]:.3f} -> {history[-1]:.3f}")
assert history[-1] < history[0]
assert all(p.grad.isfinite().all() and p.grad.any() for p in model.parameters())
assert torch.autograd.gradcheck(model.double(), series[:1, :3].double().requires_grad_())
