import torch
from torch import nn

torch.manual_seed(0)


class DepthHead(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(3, 6, 3, padding=1), nn.ELU(), nn.Conv2d(6, 1, 1))

    def forward(self, images):
        return self.layers(images).exp()


def error_in_centimetres(predicted, actual):
    centimetres = predicted.detach().mul(100)
    return (centimetres - 100 * actual).abs().mean().item()


images = torch.rand(8, 3, 8, 8)
depth = 1 + images.mean(1, keepdim=True)
model, history = DepthHead(), []
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for step in range(15):
    predicted = model(images)
    loss = (predicted - depth).abs().mean()
    history.append(error_in_centimetres(predicted, depth))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 5 == 0:
        print(f"step {step}: {history[-1]:.1f} cm")
assert history[-1] < history[0] and model.layers[2].bias.grad.abs() < 3
