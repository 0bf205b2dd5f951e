import lightning as L
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

torch.manual_seed(0)


class Regressor(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(4, 16), nn.Mish(), nn.Linear(16, 1))
        self.history, self.norms = [], []

    def training_step(self, batch, batch_index):
        x, y = batch
        loss = F.mse_loss(self.net(x), y)
        self.history.append(loss.item())
        return loss

    def on_after_backward(self):
        self.norms.append(self.net[0].weight.grad.norm().item())

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.02)


x = torch.randn(64, 4)
loader = DataLoader(TensorDataset(x, x.sum(1, keepdim=True)), batch_size=32)
module = Regressor()
trainer = L.Trainer(max_epochs=6, accelerator="cpu", logger=False, enable_checkpointing=False,
                    enable_progress_bar=False, enable_model_summary=False)
trainer.fit(module, loader)
print(f"loss {module.history[-1]:.3f}, gradient norm {module.norms[-1]:.3f}")
assert module.history[-1] < module.history[1]
