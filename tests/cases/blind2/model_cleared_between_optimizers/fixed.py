import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Recommender(nn.Module):
    def __init__(self):
        super().__init__()
        self.items = nn.EmbeddingBag(50, 8)
        self.tower = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 1))

    def forward(self, baskets):
        return self.tower(self.items(baskets)).squeeze(1)


def apply_updates(model, optimizers):
    for optimizer in optimizers:
        optimizer.step()
    model.zero_grad()


model = Recommender()
optimizers = [
    torch.optim.Adagrad(model.items.parameters(), lr=0.1),
    torch.optim.Adam(model.tower.parameters(), lr=0.01),
]
baskets = torch.randint(50, (64, 4))
spend = baskets.float().mean(1) / 25
history = []
for epoch in range(15):
    loss = F.mse_loss(model(baskets), spend)
    loss.backward()
    apply_updates(model, optimizers)
    history.append(loss.item())
print(f"error {history[0]:.3f} -> {history[-1]:.3f}")
assert history[-1] < history[0] and all(optimizer.state for optimizer in optimizers)
