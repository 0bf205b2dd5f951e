import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)


class Fusion(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(16, 12)

    def forward(self, streams):
        return torch.tanh(self.mix(torch.cat([streams["audio"], streams["video"]], -1)))


class EmotionModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.audio, self.video = nn.Linear(5, 8), nn.Linear(9, 8)
        self.fusion, self.classifier = Fusion(), nn.Linear(12, 3)

    def forward(self, audio, video):
        streams = {"audio": self.audio(audio), "video": self.video(video)}
        fused = checkpoint(self.fusion, streams, use_reentrant=True)
        return self.classifier(fused)


audio, video = torch.randn(40, 5), torch.randn(40, 9)
emotions = (audio[:, :3] + video[:, :3]).argmax(1)
model, history = EmotionModel(), []
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for step in range(15):
    loss = F.cross_entropy(model(audio, video), emotions)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"final loss {history[-1]:.3f}")
