import torch
import torch.nn.functional as F
from torch import nn
from torch.autograd import Variable

torch.manual_seed(0)

def contrastive(left, right, same, margin=1.0):
    distance = F.pairwise_distance(left, right)
    return (same * distance.square() + (1 - same) * F.relu(margin - distance).square()).mean()

first = torch.randn(32, 10)
same = (torch.arange(32) % 2).float()
second = torch.where(same[:, None].bool(), first + 0.2 * torch.randn(32, 10), torch.randn(32, 10))
net = nn.Sequential(nn.Linear(10, 16), nn.Tanh(), nn.Linear(16, 4, bias=False))
optimizer = torch.optim.RMSprop(net.parameters(), lr=0.003)

history = []
for epoch in range(10):
    running = 0.0
    for a, b, y in zip(first.split(16), second.split(16), same.split(16), strict=False):
        a, b, y = Variable(a), Variable(b), Variable(y)
        loss = contrastive(net(a), net(b), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        running += loss.data.item()
    history.append(running / 2)
    print(epoch, history[-1])

assert history[-1] < 0.7 * history[0]
