"""Small programs, each replayed. Every function returns its figure."""

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import whygrad


def fan_out():
    with whygrad.replay() as figure:
        x = torch.tensor(3.0, requires_grad=True)
        a = x * 2
        b = x**2
        loss = a + b
        loss.backward()
    return figure


def second_backward():
    x = torch.tensor(3.0, requires_grad=True)
    with whygrad.replay() as figure:
        y = x**2
        loss = y + 1
        loss.backward()
        loss.backward()
    return figure


def version_check():
    x = torch.tensor([0.5, 2.0], requires_grad=True)
    with whygrad.replay() as figure:
        y = x.sigmoid()
        y *= 2
        loss = y.sum()
        loss.backward()
    return figure


def stale_graph():
    w = torch.tensor(3.0, requires_grad=True)
    optimizer = torch.optim.SGD([w], lr=0.1)
    with whygrad.replay() as figure:
        first = w * 2
        second = w**2
        first.backward()
        optimizer.step()
        second.backward()
    return figure


def detach():
    x = torch.tensor(3.0, requires_grad=True)
    with whygrad.replay() as figure:
        y = x**2
        z = y.detach()
        loss = z * x
        loss.backward()
    return figure


def checkpointed(reentrant=False):
    def block(x):
        h = x.sin()
        return h.exp()

    x = torch.tensor(1.0, requires_grad=True)
    with whygrad.replay() as figure:
        y = checkpoint(block, x, use_reentrant=reentrant)
        y.backward()
    return figure


def reentrant():
    return checkpointed(reentrant=True)


def adapter():
    x = torch.tensor(2.0, requires_grad=True)
    w = nn.Parameter(torch.tensor(3.0), requires_grad=False)
    a = nn.Parameter(torch.tensor(0.5))
    b = nn.Parameter(torch.tensor(0.0))
    with whygrad.replay() as figure:
        base = w * x
        down = a * x
        up = b * down
        y = base + up
        y.backward()
    return figure


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 4)

    def forward(self, x):
        h = self.layer(x)
        return h.tanh()


def training_loop():
    torch.manual_seed(0)
    model = Net()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    with whygrad.replay() as figure:
        for _ in range(2):
            batch = torch.randn(5, 3)
            optimizer.zero_grad()
            loss = model(batch).mean()
            loss.backward()
            optimizer.step()
    return figure


def carried_state():
    w = torch.tensor(0.5, requires_grad=True)
    state = torch.tensor(1.0)
    with whygrad.replay() as figure:
        for _ in range(2):
            state = (w * state).tanh()
            state.backward()
    return figure


ALL = [
    fan_out,
    second_backward,
    version_check,
    stale_graph,
    detach,
    checkpointed,
    reentrant,
    adapter,
    training_loop,
    carried_state,
]
