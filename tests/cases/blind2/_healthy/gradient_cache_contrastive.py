"""Embeddings are made without a graph, and their cached gradients are replayed through one chunk at a time."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


def contrastive(embeddings):
    left, right = F.normalize(embeddings, dim=1).chunk(2)
    return F.cross_entropy(left @ right.T / 0.2, torch.arange(len(left)))


def cached_step(encoder, optimizer, inputs, chunk=16):
    with torch.no_grad():
        embeddings = torch.cat([encoder(part) for part in inputs.split(chunk)])
    embeddings.requires_grad_()
    loss = contrastive(embeddings)
    loss.backward()
    optimizer.zero_grad()
    for part, gradient in zip(inputs.split(chunk), embeddings.grad.split(chunk)):
        encoder(part).backward(gradient)
    optimizer.step()
    return loss.item()


encoder = nn.Sequential(nn.Linear(10, 24), nn.GELU(), nn.Linear(24, 8))
optimizer = torch.optim.Adam(encoder.parameters(), lr=0.01)
passages = torch.randn(32, 10)
inputs = torch.cat([passages, passages + 0.5 * torch.randn(32, 10)])
history = [cached_step(encoder, optimizer, inputs) for _ in range(15)]
assert history[-1] < history[0]
