import lightning as L
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

torch.manual_seed(0)


class CentreLoss(nn.Module):
    def __init__(self, classes, width):
        super().__init__()
        self.centres = nn.Parameter(torch.randn(classes, width))

    def forward(self, features, labels):
        return F.cross_entropy(-torch.cdist(features, self.centres), labels)


class Faces(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.backbone = nn.Sequential(nn.Linear(10, 12), nn.ReLU(), nn.Linear(12, 4))
        self.criterion = CentreLoss(5, 4)

    def training_step(self, batch, index):
        images, people = batch
        return self.criterion(self.backbone(images), people)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.01)


module = Faces()
start = module.criterion.centres.detach().clone()
rows = TensorDataset(torch.randn(40, 10), torch.randint(5, (40,)))
trainer = L.Trainer(max_epochs=2, accelerator="cpu", logger=False, enable_checkpointing=False,
                    enable_progress_bar=False, enable_model_summary=False)
trainer.fit(module, DataLoader(rows, batch_size=8))
assert not torch.equal(start, module.criterion.centres)
