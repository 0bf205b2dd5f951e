import torch
from torch import nn

torch.manual_seed(0)


class MixtureHead(nn.Module):
    def __init__(self, components=3):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 3 * components))

    def forward(self, x):
        logits, means, log_scales = self.net(x).chunk(3, dim=1)
        return logits.log_softmax(1), means, log_scales


def negative_log_likelihood(log_weights, means, log_scales, y):
    log_density = -0.5 * ((y - means) * (-log_scales).exp()) ** 2 - log_scales
    return -torch.logsumexp(log_weights + log_density, dim=1).mean()


trips = torch.randn(96, 2)
delays = trips[:, :1] + 0.3 * torch.randn(96, 1)
delays[70] = 45.0
model, history = MixtureHead(), []
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for epoch in range(6):
    for x, y in zip(trips.split(32), delays.split(32)):
        loss = negative_log_likelihood(*model(x), y)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 5.0)
        optimizer.step()
    history.append(loss.item())
print("negative log-likelihood", [round(value, 2) for value in history])
assert history[-1] < history[0]
