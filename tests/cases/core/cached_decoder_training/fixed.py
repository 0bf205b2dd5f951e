import torch
from torch import nn
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)


class Layer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.qkv, self.out = nn.Linear(width, 3 * width, bias=False), nn.Linear(width, width)

    def forward(self, x, cache):
        q, k, v = self.qkv(x).chunk(3, dim=-1)
        if cache is not None:
            cache.append((k, v))
            k, v = (torch.cat(parts, dim=1) for parts in zip(*cache, strict=False))
        visible = torch.ones(q.size(1), k.size(1), dtype=torch.bool).tril_(k.size(1) - q.size(1))
        update = self.out(F.scaled_dot_product_attention(q, k, v, attn_mask=visible))
        update += x
        return update


class Decoder(nn.Module):
    def __init__(self, vocab=20, width=16):
        super().__init__()
        self.embed, self.head = nn.Embedding(vocab, width), nn.Linear(width, vocab)
        self.layers = nn.ModuleList(Layer(width) for _ in range(2))

    def forward(self, tokens, use_cache=True):
        caches = [[] if use_cache else None for _ in self.layers]
        x = self.embed(tokens)
        for layer, cache in zip(self.layers, caches, strict=False):
            x = checkpoint(layer, x, cache, use_reentrant=False) if self.training else layer(x, cache)
        return self.head(x), caches


model = Decoder()
optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
text = torch.randint(20, (4, 8))
for step in range(5):
    logits, _ = model(text[:, :-1], use_cache=False)
    loss = F.cross_entropy(logits.transpose(1, 2), text[:, 1:])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step} loss {loss.item():.3f}")


def gradients(checkpointed):
    logits, _ = model.train(checkpointed)(text[:, :-1], use_cache=False)
    return torch.autograd.grad(F.cross_entropy(logits.transpose(1, 2), text[:, 1:]), list(model.parameters()))


assert all(a.any() and torch.allclose(a, b, atol=1e-6) for a, b in zip(gradients(True), gradients(False), strict=False))
