import torch
from torch import nn
from torch.utils.data import DataLoader

torch.manual_seed(0)


class Readings(torch.utils.data.Dataset):
    def __init__(self, table):
        self.table = table

    def __len__(self):
        return len(self.table)

    def __getitem__(self, row):
        *values, label = self.table[row]
        return torch.tensor(values), torch.tensor(label, dtype=torch.long)


table = [[*torch.randn(3).tolist(), row % 3] for row in range(24)]
model = nn.Linear(3, 3)
criterion = nn.CrossEntropyLoss()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for values, labels in DataLoader(Readings(table), batch_size=8):
    optimizer.zero_grad()
    loss = criterion(model(values), labels)
    loss.backward()
    optimizer.step()
assert model.weight.grad.any()
