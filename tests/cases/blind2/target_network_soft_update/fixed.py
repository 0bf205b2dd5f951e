import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


def critic():
    return nn.Sequential(nn.Linear(5, 16), nn.ReLU(), nn.Linear(16, 1))


@torch.no_grad()
def soft_update(target, source, tau):
    for old, new in zip(target.parameters(), source.parameters()):
        old.copy_(tau * new.data + (1 - tau) * old.data)


online, target = critic(), critic()
target.load_state_dict(online.state_dict())
optimizer = torch.optim.Adam(online.parameters(), lr=0.01)
states, next_states = torch.randn(2, 64, 5)
rewards = states[:, :1].tanh()
done = (torch.rand(64, 1) < 0.1).float()

history = []
for update in range(1, 21):
    with torch.no_grad():
        backup = rewards + 0.9 * (1 - done) * target(next_states)
    loss = F.mse_loss(online(states), backup)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if update % 4 == 0:
        soft_update(target, online, tau=0.05)
    history.append(loss.item())
print(f"Bellman error {history[-1]:.3f}")
assert history[-1] < history[0]
