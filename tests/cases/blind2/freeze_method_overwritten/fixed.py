import lightning as L
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

torch.manual_seed(0)


class FineTuner(L.LightningModule):
    def __init__(self, backbone):
        super().__init__()
        self.backbone, self.head = backbone, nn.Linear(12, 2)
        self.history = []
        for parameter in self.backbone.parameters():
            parameter.requires_grad_(False)

    def training_step(self, batch, batch_index):
        x, y = batch
        loss = F.cross_entropy(self.head(self.backbone(x)), y)
        self.history.append(loss.item())
        return loss

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.02)


backbone = nn.Sequential(nn.Linear(6, 12), nn.Tanh())
pretrained = backbone[0].weight.detach().clone()
x = torch.randn(64, 6)
loader = DataLoader(TensorDataset(x, (x[:, 0] > 0).long()), batch_size=32)
module = FineTuner(backbone)
trainer = L.Trainer(max_epochs=6, accelerator="cpu", logger=False, enable_checkpointing=False,
                    enable_progress_bar=False, enable_model_summary=False)
trainer.fit(module, loader)
print(f"loss {module.history[0]:.3f} -> {module.history[-1]:.3f}")
assert module.history[-1] < module.history[1] and torch.equal(backbone[0].weight, pretrained)
