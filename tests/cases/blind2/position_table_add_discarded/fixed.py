import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class OrderModel(nn.Module):
    def __init__(self, vocabulary=10, length=6, width=16):
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, width)
        self.positions = nn.Embedding(length, width)
        self.encoder = nn.TransformerEncoderLayer(width, 2, 32, dropout=0.0, batch_first=True)
        self.decide = nn.Linear(width, 2)

    def forward(self, ids):
        x = self.tokens(ids)
        x = x.add(self.positions(torch.arange(ids.size(1))))
        return self.decide(self.encoder(x).mean(1))


def main():
    ids = torch.randint(10, (64, 6))
    rising = (ids[:, -1] > ids[:, 0]).long()
    model, history = OrderModel(), []
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)
    for step in range(15):
        loss = F.cross_entropy(model(ids), rising)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        history.append(loss.item())
    print(f"loss {history[0]:.3f} -> {history[-1]:.3f}")
    assert history[-1] < history[0] and model.positions.weight.grad is not None


if __name__ == "__main__":
    main()
