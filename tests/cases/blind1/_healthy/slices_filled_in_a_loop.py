import torch
from torch import nn

torch.manual_seed(0)
step_model = nn.Sequential(nn.Linear(3, 8), nn.ReLU(inplace=True), nn.Linear(8, 3))
optimizer = torch.optim.Adam(step_model.parameters(), lr=0.01)
inputs = torch.empty(10, 3)
for _ in range(12):
    inputs.normal_()  # the buffer is reused, but only after the last backward
    outputs = torch.zeros(4, 10, 3)
    state = inputs
    for t in range(4):
        state = step_model(state)
        state += inputs
        outputs[t] = state
    outputs[:, :, 0] *= 0.5
    loss = outputs.square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    inputs.zero_()
assert all(p.grad.any() for p in step_model.parameters())
