"""Make the README's picture: `python docs/make_graph.py`."""

from pathlib import Path

import torch
from torch import nn

import whygrad

weight = nn.Parameter(torch.ones(3))
scale = nn.Parameter(torch.ones(3), requires_grad=False)

y = (weight * scale).sigmoid()
y += 1  # sigmoid saved its result, and this overwrites it
loss = y.sum()

picture = whygrad.draw(loss=loss, y=y, weight=weight, scale=scale)
picture.save(Path(__file__).with_name("graph.svg"))
