"""The reference log-probabilities come from the same model, with its adapter disabled, under no_grad."""

import torch
import torch.nn.functional as F
from peft import LoraConfig, get_peft_model
from torch import nn
from transformers import LlamaConfig, LlamaForCausalLM

torch.manual_seed(0)


def log_likelihood(model, ids):
    logits = model(input_ids=ids).logits[:, :-1]
    return logits.log_softmax(-1).gather(2, ids[:, 1:, None]).sum((1, 2))


config = LlamaConfig(vocab_size=24, hidden_size=16, intermediate_size=32, num_hidden_layers=1,
                     num_attention_heads=2, num_key_value_heads=2)
model = get_peft_model(LlamaForCausalLM(config), LoraConfig(r=2, target_modules=["v_proj", "o_proj"]))
optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], lr=0.02)
chosen, rejected = torch.randint(12, (8, 6)), torch.randint(12, 24, (8, 6))
history = []
for step in range(8):
    margin = log_likelihood(model, chosen) - log_likelihood(model, rejected)
    with torch.no_grad(), model.disable_adapter():
        reference = log_likelihood(model, chosen) - log_likelihood(model, rejected)
    loss = -F.logsigmoid(0.5 * (margin - reference)).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
assert history[-1] < history[0]
