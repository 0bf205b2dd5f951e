import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

class OneBitLinear(nn.Linear):
    def forward(self, x):
        binary = self.weight + (torch.sign(self.weight) - self.weight).detach()
        return F.linear(x, binary / self.in_features ** 0.5, self.bias)

def clip_latent_weights(model):
    with torch.no_grad():
        for layer in model.modules():
            if isinstance(layer, OneBitLinear):
                layer.weight.clamp_(-1, 1)

features = torch.randn(128, 16)
labels = (features @ torch.randn(16, 3)).argmax(dim=1)
model = nn.Sequential(OneBitLinear(16, 32), nn.Tanh(), OneBitLinear(32, 32), nn.Tanh(), nn.Linear(32, 3))
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

for epoch in range(6):
    correct = 0
    for x, y in zip(features.split(32), labels.split(32), strict=False):
        logits = model(x)
        loss = F.cross_entropy(logits, y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        clip_latent_weights(model)
        correct += (logits.argmax(dim=1) == y).sum().item()
    print(f"epoch {epoch} accuracy {correct / len(labels):.2f}")

assert all(p.grad.abs().sum() > 0 for p in model.parameters())
