import argparse

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset, get_worker_info

class Readings(Dataset):
    def __init__(self, size):
        self.x = torch.randn(size, 4)
        self.y = self.x @ torch.tensor([[1.0], [-2.0], [0.5], [0.0]])

    def __len__(self):
        return len(self.x)

    def __getitem__(self, index):
        row = self.x[index].clone()
        row += 0.02 * torch.randn(4)
        worker = get_worker_info()
        return row, self.y[index], -1 if worker is None else worker.id

def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--lr", type=float, default=0.05)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    torch.manual_seed(args.seed)
    loader = DataLoader(Readings(64), batch_size=16, shuffle=True, num_workers=args.workers, persistent_workers=args.workers > 0)
    model = nn.Sequential(nn.Linear(4, 12), nn.Tanh(), nn.Linear(12, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=args.lr)
    history, workers = [], set()
    for _epoch in range(args.epochs):
        for x, y, worker in loader:
            optimizer.zero_grad()
            loss = F.mse_loss(model(x), y)
            loss.backward()
            optimizer.step()
            history.append(loss.item())
            workers.update(worker.tolist())
    print(workers, history[0], history[-1])
    assert len(workers) == max(args.workers, 1)
    assert sum(history[-4:]) < 0.3 * sum(history[:4])

if __name__ == "__main__":
    main()
