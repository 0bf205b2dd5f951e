import torch
from torch import nn
import torch.nn.functional as F

torch.manual_seed(0)


class AudioEncoder(nn.Module):
    def __init__(self, n_mels=10, width=16, classes=3):
        super().__init__()
        self.project = nn.Linear(n_mels, width)
        self.position = nn.Sequential(nn.Conv1d(width, width, 5, padding=2, groups=4), nn.GELU())
        self.layer = nn.TransformerEncoderLayer(width, 2, 32, dropout=0.0, batch_first=True)
        self.head = nn.Linear(width, classes)

    def add_positions(self, frames):
        channels_first = frames.transpose(1, 2)
        offsets = self.position(channels_first).transpose(1, 2)
        frames += offsets
        return frames

    def forward(self, mels, padding):
        frames = self.project(mels)
        frames.masked_fill_(padding.unsqueeze(-1), 0.0)
        frames = self.layer(self.add_positions(frames), src_key_padding_mask=padding)
        keep = (~padding).unsqueeze(-1)
        pooled = (frames * keep).sum(1)
        pooled /= keep.sum(1)
        return self.head(pooled)


model = AudioEncoder()
optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)
mels, labels = torch.randn(6, 12, 10), torch.randint(3, (6,))
padding = torch.arange(12) >= torch.tensor([12, 9, 7, 12, 5, 10]).unsqueeze(1)

history = []
for _step in range(8):
    loss = F.cross_entropy(model(mels, padding), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"loss {history[0]:.3f} -> {history[-1]:.3f}")
