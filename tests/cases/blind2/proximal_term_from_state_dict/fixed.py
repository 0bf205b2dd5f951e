import copy

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


def proximal_term(model, server_state):
    distance = 0.0
    for name, weight in model.named_parameters():
        distance = distance + (weight - server_state[name]).pow(2).sum()
    return distance / 2


def local_training(server, x, y, mu=2.0):
    client = copy.deepcopy(server)
    optimizer = torch.optim.SGD(client.parameters(), lr=0.1)
    for _ in range(10):
        optimizer.zero_grad()
        penalty = proximal_term(client, server.state_dict())
        loss = F.cross_entropy(client(x), y) + mu * penalty
        loss.backward()
        optimizer.step()
    return client.state_dict(), penalty.item()


server = nn.Sequential(nn.Linear(6, 12), nn.Tanh(), nn.Linear(12, 3))
x = torch.randn(90, 6)
y = x[:, :3].argmax(1)
history = []
for round_number in range(4):
    states, drifts = zip(*[local_training(server, *shard) for shard in zip(x.chunk(3), y.chunk(3))])
    server.load_state_dict({name: sum(state[name] for state in states) / 3 for name in states[0]})
    with torch.no_grad():
        history.append(F.cross_entropy(server(x), y).item())
    print(f"round {round_number} loss {history[-1]:.3f} largest drift {max(drifts):.4f}")
assert history[-1] < history[0] and max(drifts) < 0.04
