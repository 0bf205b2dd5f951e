import tempfile

import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

torch.manual_seed(0)
config = BertConfig(vocab_size=30, hidden_size=16, intermediate_size=32, num_hidden_layers=1,
                    num_attention_heads=2)
model = BertForSequenceClassification(config)
for name, weight in model.named_parameters():
    if "embeddings" in name:
        weight.requires_grad = False
table = model.get_input_embeddings().weight
start = table.detach().clone()

rows = [{"input_ids": torch.randint(1, 30, (6,)), "labels": i % 2} for i in range(24)]
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(folder, max_steps=6, learning_rate=0.01, use_cpu=True,
                                  save_strategy="no", report_to=[], disable_tqdm=True)
    Trainer(model=model, args=arguments, train_dataset=rows).train()
assert torch.equal(start, table)
