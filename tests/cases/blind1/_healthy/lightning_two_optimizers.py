import lightning as L
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader

torch.manual_seed(0)


class Adversaries(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.automatic_optimization = False
        self.generator = nn.Linear(2, 2)
        self.judge = nn.Sequential(nn.Linear(2, 8), nn.ReLU(), nn.Linear(8, 1))

    def training_step(self, real, index):
        for optimizer, sign in zip(self.optimizers(), (-1, 1), strict=True):
            self.toggle_optimizer(optimizer)
            loss = F.softplus(sign * self.judge(self.generator(torch.randn_like(real)))).mean()
            if sign > 0:
                loss = loss + F.softplus(-self.judge(real)).mean()
            self.manual_backward(loss)
            optimizer.step()
            optimizer.zero_grad()
            self.untoggle_optimizer(optimizer)
        self.log("judge", loss)

    def validation_step(self, real, index):
        self.log("score", self.judge(real).mean())

    def configure_optimizers(self):
        return [torch.optim.Adam(net.parameters(), 0.02) for net in (self.generator, self.judge)]


module = Adversaries()
start = module.generator.bias.detach().clone()
loader = DataLoader(torch.randn(64, 2) + 3, batch_size=8)
trainer = L.Trainer(max_epochs=3, accelerator="cpu", logger=False, enable_checkpointing=False,
                    enable_progress_bar=False, enable_model_summary=False)
trainer.fit(module, loader, loader)
assert not torch.equal(start, module.generator.bias)
