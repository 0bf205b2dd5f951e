import torch
from torch import nn

torch.manual_seed(0)


class SpeakerEncoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.frames = nn.Sequential(nn.Conv1d(6, 12, 3), nn.ReLU(inplace=True))
        self.project = nn.Linear(12, 8)

    def forward(self, utterances):
        voice = self.project(self.frames(utterances).mean(-1))
        length = voice.norm(dim=-1, keepdim=True)
        voice = voice / length
        return voice


def sample(voices):
    return voices[:, :, None] + 0.5 * torch.randn(len(voices), 6, 10)


voices = torch.randn(16, 6)
encoder, history = SpeakerEncoder(), []
criterion = nn.TripletMarginLoss(margin=1.0)
optimizer = torch.optim.Adam(encoder.parameters(), lr=0.01)
for step in range(15):
    anchor, positive = encoder(sample(voices)), encoder(sample(voices))
    loss = criterion(anchor, positive, positive.roll(1, 0))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"triplet loss {history[-1]:.3f}")
assert history[-1] < history[0]
