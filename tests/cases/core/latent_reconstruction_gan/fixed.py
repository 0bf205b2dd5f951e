import torch
from torch import nn
import torch.nn.functional as F

torch.manual_seed(0)


def mlp(n_in, n_out):
    return nn.Sequential(nn.Linear(n_in, 24), nn.LeakyReLU(0.2, inplace=True), nn.Linear(24, n_out))


generator, encoder, judge = mlp(4, 12), mlp(12, 4), mlp(12, 1)
maker_opt = torch.optim.Adam([*generator.parameters(), *encoder.parameters()], lr=2e-3)
judge_opt = torch.optim.Adam(judge.parameters(), lr=2e-3)


def update_judge(real):
    with torch.no_grad():
        fake = generator(torch.randn(len(real), 4))
    loss = F.softplus(judge(fake)).mean()
    loss += F.softplus(-judge(real)).mean()
    judge_opt.zero_grad()
    loss.backward()
    judge_opt.step()


def update_maker(count):
    code = torch.randn(count, 4)
    fake = generator(code)
    adversarial = F.softplus(-judge(fake)).mean()
    recovery = F.mse_loss(encoder(fake), code)
    maker_opt.zero_grad()
    (adversarial + 0.5 * recovery).backward()
    maker_opt.step()
    return adversarial.item(), recovery.item()


for _step in range(8):
    update_judge(torch.randn(16, 12) + 1)
    print("adversarial {:.3f} recovery {:.3f}".format(*update_maker(16)))
assert all(p.grad.isfinite().all() and p.grad.any() for p in [*generator.parameters(), *encoder.parameters()])
