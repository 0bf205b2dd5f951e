import tempfile

import torch
import torch.nn.functional as F
from torch import nn
from transformers import Trainer, TrainingArguments

torch.manual_seed(0)


class Aligner(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(6, 4)

    def forward(self, source, labels):
        distance = 1 - F.cosine_similarity(self.project(source), labels)
        return {"loss": distance.mean()}


model = Aligner()
start = model.project.weight.detach().clone()
rows = [{"source": torch.randn(6), "labels": torch.randn(4)} for _ in range(16)]
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(folder, max_steps=4, learning_rate=0.01, use_cpu=True,
                                  save_strategy="no", report_to=[], disable_tqdm=True)
    Trainer(model=model, args=arguments, train_dataset=rows).train()
assert not torch.equal(start, model.project.weight)
