import torch
from torch import nn

torch.manual_seed(0)


def to_rotation(axis_angle):
    skew = axis_angle.new_zeros(len(axis_angle), 3, 3)
    skew[:, 2, 1], skew[:, 0, 2], skew[:, 1, 0] = axis_angle.unbind(1)
    return torch.linalg.matrix_exp(skew - skew.transpose(1, 2))


def geodesic(predicted, actual):
    trace = (predicted * actual).sum((1, 2))
    cosine = ((trace - 1) / 2).clamp(-1.0, 1.0)
    return torch.acos(cosine)


class Refiner(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(6, 16), nn.ReLU(inplace=True))
        self.delta = nn.Linear(16, 3)
        nn.init.zeros_(self.delta.weight)
        nn.init.zeros_(self.delta.bias)

    def forward(self, features):
        return to_rotation(self.delta(self.body(features)))


features = torch.randn(24, 6)
motion = 0.4 * features[:, :3]
motion[::6] = 0.0
actual = to_rotation(motion)
model = Refiner()
optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)

history = []
for _step in range(10):
    loss = geodesic(model(features), actual).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"mean angle {history[0]:.3f} -> {history[-1]:.3f}")
