import torch
from torch import nn

torch.manual_seed(0)


class TourPolicy(nn.Module):
    def __init__(self):
        super().__init__()
        self.keys, self.query = nn.Linear(2, 8, bias=False), nn.Linear(2, 8)

    def forward(self, cities):
        rows = torch.arange(len(cities))
        visited = torch.zeros(cities.shape[:2], dtype=torch.bool)
        visited[:, 0] = True
        here, length, log_probability = cities[:, 0], 0.0, 0.0
        for _ in range(cities.shape[1] - 1):
            scores = torch.einsum("bnd,bd->bn", self.keys(cities), self.query(here))
            choice = torch.distributions.Categorical(logits=scores.masked_fill(visited, -1e9))
            city = choice.sample()
            log_probability = log_probability + choice.log_prob(city)
            visited[rows, city] = True
            length = length + (cities[rows, city] - here).norm(dim=1)
            here = cities[rows, city]
        return length, log_probability


policy, history = TourPolicy(), []
optimizer = torch.optim.Adam(policy.parameters(), lr=0.05)
for step in range(25):
    length, log_probability = policy(torch.randn(128, 5, 2))
    loss = ((length - length.mean()) * log_probability).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(length.mean().item())
print(f"tour length {history[0]:.2f} -> {history[-1]:.2f}")
