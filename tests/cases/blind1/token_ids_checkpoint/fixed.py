from functools import partial

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)
language_model = nn.Sequential(nn.Embedding(20, 8), nn.Linear(8, 8), nn.GELU(), nn.Linear(8, 20))
save_memory = partial(checkpoint, use_reentrant=False)
optimizer = torch.optim.AdamW(language_model.parameters(), lr=0.01)


def next_token_loss(ids):
    logits = save_memory(language_model, ids[:, :-1])
    return F.cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten())


for _ in range(5):
    next_token_loss(torch.randint(20, (4, 9))).backward()
    optimizer.step()
    optimizer.zero_grad(set_to_none=False)
assert language_model[0].weight.grad is not None
