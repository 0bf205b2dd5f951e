import copy

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


def sample_transitions(count):
    states, actions = torch.randn(count, 4), torch.randint(2, (count, 1))
    rewards = states.gather(1, actions)
    return states, actions, rewards, torch.randn(count, 4)


def optimise(policy_net, target_net, optimizer, gamma=0.5):
    states, actions, rewards, next_states = sample_transitions(32)
    chosen = policy_net(states).gather(1, actions)
    with torch.no_grad():
        best_next = target_net(next_states).max(1).values
    expected = rewards + gamma * best_next
    loss = F.smooth_l1_loss(chosen, expected)
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_value_(policy_net.parameters(), 10)
    optimizer.step()
    return loss.item()


policy_net = nn.Sequential(nn.Linear(4, 24), nn.ReLU(), nn.Linear(24, 2))
target_net = copy.deepcopy(policy_net)
optimizer = torch.optim.AdamW(policy_net.parameters(), lr=0.01, amsgrad=True)
history = []
for step in range(1, 31):
    history.append(optimise(policy_net, target_net, optimizer))
    if step % 10 == 0:
        target_net.load_state_dict(policy_net.state_dict())
        print(f"step {step} loss {history[-1]:.3f}")
