import torch
from torch import nn

torch.manual_seed(0)


def open_forget_gates(lstm):
    for name, bias in lstm.named_parameters():
        if name.startswith("bias"):
            quarter = len(bias) // 4
            bias[quarter : 2 * quarter].fill_(1.0)


lstm = nn.LSTM(3, 5, batch_first=True)
lstm.apply(open_forget_gates)
optimizer = torch.optim.Adam(lstm.parameters(), lr=0.01)
for _ in range(4):
    optimizer.zero_grad()
    lstm(torch.randn(4, 6, 3))[0].square().mean().backward()
    optimizer.step()
