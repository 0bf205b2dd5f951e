import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

hands = torch.randn(32, 6)
legal = torch.rand(32, 5) > 0.3
legal[:, 0] = True
expert_move = hands[:, :5].masked_fill(~legal, float("-inf")).argmax(dim=1)
policy = nn.Sequential(nn.Linear(6, 16), nn.Tanh(), nn.Linear(16, 5))
optimizer = torch.optim.Adam(policy.parameters(), lr=0.03)

def entropy(probs):
    return -(probs * probs.log()).sum(dim=1).mean()

history = []
for _step in range(20):
    logits = policy(hands).masked_fill(~legal, -1e9)
    imitation = F.cross_entropy(logits, expert_move)
    loss = imitation - 0.01 * entropy(logits.softmax(dim=1))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(history[0], history[-1])
