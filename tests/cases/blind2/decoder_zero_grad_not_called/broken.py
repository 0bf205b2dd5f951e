import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

embedding = nn.Embedding(12, 8)
encoder = nn.GRU(8, 16, batch_first=True)
decoder = nn.ModuleDict({"rnn": nn.GRU(8, 16, batch_first=True), "out": nn.Linear(16, 12)})
encoder_optimizer = torch.optim.SGD([*embedding.parameters(), *encoder.parameters()], lr=0.2)
decoder_optimizer = torch.optim.SGD(decoder.parameters(), lr=0.2)


def train_pair(source, target):
    encoder_optimizer.zero_grad()
    decoder_optimizer.zero_grad
    _, context = encoder(embedding(source))
    previous = F.pad(target[:, :-1], (1, 0))
    states, _ = decoder["rnn"](embedding(previous), context)
    loss = F.cross_entropy(decoder["out"](states).transpose(1, 2), target)
    loss.backward()
    encoder_optimizer.step()
    decoder_optimizer.step()
    return loss.item()


sentences = torch.randint(1, 12, (32, 4))
history = []
for iteration in range(20):
    history.append(train_pair(sentences, sentences.flip(1)))
    if iteration % 5 == 4:
        print(f"iteration {iteration + 1}: {sum(history[-5:]) / 5:.3f}")
