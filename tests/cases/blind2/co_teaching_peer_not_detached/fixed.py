import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


def make_network():
    net = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 3))
    return net, torch.optim.SGD(net.parameters(), lr=0.2)


def mutual_loss(own, peer, labels):
    agreement = F.kl_div(own.log_softmax(1), peer.detach().softmax(1), reduction="batchmean")
    return F.cross_entropy(own, labels) + 0.5 * agreement


networks, optimizers = zip(make_network(), make_network())
x = torch.randn(72, 8)
labels = x[:, :3].argmax(1)
history = []
for epoch in range(15):
    outputs = [net(x) for net in networks]
    for index, optimizer in enumerate(optimizers):
        loss = mutual_loss(outputs[index], outputs[1 - index], labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    history.append(loss.item())
with torch.no_grad():
    votes = sum(net(x).softmax(1) for net in networks)
print(f"ensemble accuracy {(votes.argmax(1) == labels).float().mean():.2f}")
assert history[-1] < history[0]
