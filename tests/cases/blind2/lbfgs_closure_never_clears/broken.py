import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Calibrator(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.log_temperature = nn.Parameter(torch.zeros(()))
        self.offset = nn.Parameter(torch.zeros(classes))

    def forward(self, logits):
        return logits / self.log_temperature.exp() + self.offset


def calibrate(logits, labels):
    calibrator = Calibrator(logits.shape[1])
    optimizer = torch.optim.LBFGS(calibrator.parameters(), lr=0.1, max_iter=6)

    def closure():
        loss = F.cross_entropy(calibrator(logits), labels)
        loss.backward()
        return loss

    for _ in range(3):
        optimizer.zero_grad()
        optimizer.step(closure)
    return calibrator


true_logits = torch.randn(200, 4)
labels = torch.multinomial(true_logits.softmax(1), 1).squeeze(1)
overconfident = 3 * true_logits
calibrator = calibrate(overconfident, labels)
with torch.no_grad():
    before = F.cross_entropy(overconfident, labels).item()
    after = F.cross_entropy(calibrator(overconfident), labels).item()
print(f"negative log-likelihood {before:.3f} -> {after:.3f}")
