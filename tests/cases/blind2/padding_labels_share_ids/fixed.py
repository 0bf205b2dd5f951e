import math

import torch
import torch.nn.functional as F
from torch import nn
from transformers import GPT2Config, GPT2LMHeadModel

torch.manual_seed(0)

PAD = 0


def make_batch():
    ids = (torch.randint(20, (12, 1)) + torch.arange(8)) % 20 + 1
    ids[::2, -3:] = PAD
    return {"input_ids": ids, "attention_mask": (ids != PAD).long()}


def compute_loss(model, batch):
    logits = model(**batch).logits[:, :-1]
    labels = batch["input_ids"][:, 1:].clone()
    labels[labels == PAD] = -100
    return F.cross_entropy(logits.flatten(0, 1), labels.flatten(), label_smoothing=0.05)


config = GPT2Config(vocab_size=21, n_positions=8, n_embd=16, n_layer=1, n_head=2, bos_token_id=1, eos_token_id=1)
model = GPT2LMHeadModel(config).train()
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
history = []
for step in range(10):
    loss = compute_loss(model, make_batch())
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    history.append(loss.item())
print(f"perplexity {math.exp(history[-1]):.1f}")
assert history[-1] < history[0]
