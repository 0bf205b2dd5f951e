import torch
from torch import nn
from peft import LoraConfig, get_peft_model
from transformers import LlamaConfig, LlamaForCausalLM

torch.manual_seed(0)


class Captioner(nn.Module):
    def __init__(self):
        super().__init__()
        config = LlamaConfig(vocab_size=40, hidden_size=16, intermediate_size=32, num_hidden_layers=2,
                             num_attention_heads=2, num_key_value_heads=2, use_cache=False)
        language = LlamaForCausalLM(config)
        language.gradient_checkpointing_enable()
        language.enable_input_require_grads()
        self.language = get_peft_model(language, LoraConfig(r=2, target_modules=["q_proj", "v_proj"]))
        self.projector = nn.Linear(10, 16)

    def fuse(self, tokens, image_features):
        visual = self.projector(image_features).unsqueeze(1)
        visual *= 0.1
        embeds = self.language.get_input_embeddings()(tokens)
        embeds = embeds + visual
        return embeds

    def forward(self, tokens, image_features):
        labels = tokens.clone()
        labels[:, :2] = -100
        return self.language(inputs_embeds=self.fuse(tokens, image_features), labels=labels).loss


model = Captioner().train()
trainable = [p for p in model.parameters() if p.requires_grad]
optimizer = torch.optim.AdamW(trainable, lr=1e-2)
tokens, image_features = torch.randint(40, (4, 8)), torch.randn(4, 10)

history = []
for _step in range(5):
    loss = model(tokens, image_features)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"loss {history[0]:.3f} -> {history[-1]:.3f}")
assert history[-1] < history[0]
assert all(p.grad.isfinite().all() and p.grad.any() for p in trainable)
