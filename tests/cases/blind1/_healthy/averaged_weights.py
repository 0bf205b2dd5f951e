import torch
import torch.nn.functional as F
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn, update_bn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(4, 8, bias=False), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 1))
average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(0.7))
optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.5)
batches = torch.randn(30, 16, 4)
for x in batches:
    optimizer.zero_grad()
    two_views = F.mse_loss(model(x), x[:, :1]) + F.mse_loss(model(x * 1.01), x[:, :1])
    two_views.backward()
    optimizer.step()
    average.update_parameters(model)
update_bn(batches, average)
assert F.mse_loss(average(x), x[:, :1]) < 0.3
