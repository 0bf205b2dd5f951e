import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

class GradientStepDenoiser(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Conv2d(1, 4, 3, padding=1), nn.Softplus(), nn.Conv2d(4, 1, 3, padding=1))

    def forward(self, image):
        with torch.enable_grad():
            image = image.detach().requires_grad_()
            potential = 0.5 * (image - self.net(image)).pow(2).sum()
            (slope,) = torch.autograd.grad(potential, image)
        return image.detach() - 0.2 * slope

def fit(model, inputs, targets, steps):
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    model.train()
    for _step in range(steps):
        optimizer.zero_grad()
        loss = F.mse_loss(model(inputs), targets)
        loss.backward()
        optimizer.step()
    return loss.item()

clean = torch.rand(6, 1, 10, 10)
noisy = clean + 0.1 * torch.randn_like(clean)
denoiser = GradientStepDenoiser().eval().requires_grad_(False)
first_guess = denoiser(noisy)
with torch.no_grad():
    print("baseline error", F.mse_loss(first_guess, clean).item())

refiner = nn.Sequential(nn.Conv2d(1, 6, 3, padding=1), nn.GELU(), nn.Conv2d(6, 1, 1))
print("refined error", fit(refiner, first_guess, clean, steps=15))

assert all(p.grad is not None and p.grad.abs().sum() > 0 for p in refiner.parameters())
