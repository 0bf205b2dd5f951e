import torch
import torch.nn.functional as F
from torch import nn
from transformers import BertConfig, BertModel

torch.manual_seed(0)


class PromptedClassifier(nn.Module):
    def __init__(self, encoder, prompt_length=3):
        super().__init__()
        self.encoder = encoder.requires_grad_(False).eval()
        self.prompt = nn.Parameter(0.1 * torch.randn(1, prompt_length, 16))
        self.head = nn.Linear(16, 2)

    def forward(self, ids):
        words = self.encoder.get_input_embeddings()(ids)
        sequence = torch.cat([self.prompt.expand(len(ids), -1, -1), words], dim=1)
        with torch.no_grad():
            hidden = self.encoder(inputs_embeds=sequence).last_hidden_state
        return self.head(hidden.mean(1))


config = BertConfig(vocab_size=30, hidden_size=16, intermediate_size=32, num_hidden_layers=1, num_attention_heads=2)
model = PromptedClassifier(BertModel(config, add_pooling_layer=False))
optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], lr=0.02)
ids = torch.randint(1, 30, (24, 5))
labels = (ids[:, 0] > 14).long()
history = []
for step in range(12):
    optimizer.zero_grad()
    loss = F.cross_entropy(model(ids), labels)
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"loss {history[0]:.3f} -> {history[-1]:.3f}")
