import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class ReviewClassifier(nn.Module):
    def __init__(self, vectors):
        super().__init__()
        self.embedding = nn.Embedding(*vectors.shape)
        self.embedding.load_state_dict({"weight": vectors})
        self.embedding.weight.trainable = False
        self.lstm = nn.LSTM(vectors.shape[1], 12, batch_first=True)
        self.sentiment = nn.Linear(12, 1)

    def forward(self, words):
        outputs, _ = self.lstm(self.embedding(words))
        return self.sentiment(outputs.mean(1)).squeeze(1)


vectors = torch.randn(40, 8)
reviews = torch.randint(40, (48, 5))
positive = (vectors[reviews][..., 0].sum(1) > 0).float()
model = ReviewClassifier(vectors)
optimizer = torch.optim.Adam(filter(lambda p: p.requires_grad, model.parameters()), lr=0.02)
history = []
for epoch in range(15):
    optimizer.zero_grad()
    loss = F.binary_cross_entropy_with_logits(model(reviews), positive)
    loss.backward()
    optimizer.step()
    history.append(loss.item())
print(f"loss {history[0]:.3f} -> {history[-1]:.3f}")
