import torch
from torch import nn
from torch.distributions import Categorical

torch.manual_seed(0)
policy = nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, 3))
optimizer = torch.optim.Adam(policy.parameters(), lr=1e-2)


def collect(count):
    states = torch.randn(count, 4)
    choice = Categorical(logits=policy(states))
    actions = choice.sample()
    rewards = (actions == states[:, :3].argmax(1)).float()
    return states, actions, choice.log_prob(actions), rewards


def improve(states, actions, old_log_probs, rewards, epochs=4, clip=0.2):
    advantages = rewards.clone()
    advantages -= advantages.mean()
    advantages /= advantages.std() + 1e-8
    for _ in range(epochs):
        choice = Categorical(logits=policy(states))
        ratio = (choice.log_prob(actions) - old_log_probs).exp()
        loss = -torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages).mean()
        loss -= 0.01 * choice.entropy().mean()
        optimizer.zero_grad()
        loss.backward(retain_graph=True)
        nn.utils.clip_grad_norm_(policy.parameters(), 0.5)
        optimizer.step()


returns = []
for _iteration in range(6):
    rollout = collect(128)
    improve(*rollout)
    returns.append(rollout[-1].mean().item())
print(f"mean reward {returns[0]:.2f} -> {returns[-1]:.2f}")
