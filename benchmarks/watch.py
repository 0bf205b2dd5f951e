"""What `watch` costs: whole AdamW steps on one thread, plain, watched and in anomaly mode.

    python benchmarks/watch.py

The three take turns, and each figure is the best of its rounds. Entering `watch` is included.
"""

import contextlib
import gc
import io
import resource
import sys
import time
import tracemalloc
import warnings

import torch
import torch.nn.functional as F
from torch import nn
from transformers import LlamaConfig, LlamaForCausalLM

import whygrad

ROUNDS = 5
TOOLS = {
    "plain": contextlib.nullcontext,
    "watch": whygrad.watch,
    "detect_anomaly": torch.autograd.detect_anomaly,
}


def mlp(depth=8):
    layers = [part for _ in range(depth) for part in (nn.Linear(64, 64), nn.ReLU())]
    model, x, y = nn.Sequential(*layers), torch.randn(32, 64), torch.randn(32, 64)
    return model, lambda: F.mse_loss(model(x), y)


def llama():
    config = LlamaConfig(
        vocab_size=256,
        hidden_size=128,
        intermediate_size=344,
        num_hidden_layers=4,
        num_attention_heads=4,
        use_cache=False,
    )
    model, tokens = LlamaForCausalLM(config), torch.randint(256, (4, 64))
    return model, lambda: model(input_ids=tokens, labels=tokens).loss


def unrolled(length):
    """One cell, used again and again, with a logged value at each turn."""
    model, x = nn.Linear(16, 16), torch.randn(4, 16)

    def loss():
        state = x
        for _ in range(length):
            state = x + model(state).tanh()
            state.mean().item()
        return state.square().mean()

    return model, loss


def stepper(make):
    torch.manual_seed(0)
    model, loss = make()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

    def train(steps):
        for _ in range(steps):
            optimizer.zero_grad()
            loss().backward()
            optimizer.step()

    return train


@contextlib.contextmanager
def quietly(tool):
    with contextlib.redirect_stderr(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with TOOLS[tool]() as report:
            yield
    assert tool != "watch" or not (report.findings or report.notes), report


def compare(title, make, steps):
    train, best = stepper(make), dict.fromkeys(TOOLS, float("inf"))
    train(2)
    for _ in range(ROUNDS):
        for tool in TOOLS:
            start = time.perf_counter()
            with quietly(tool):
                train(steps)
            best[tool] = min(best[tool], (time.perf_counter() - start) / steps * 1000)
    plain, watched, anomaly = best.values()
    share = (watched - plain) / (anomaly - plain)
    print(
        f"| {title} | {plain:.2f} ms | {watched / plain:.2f}× | {anomaly / plain:.2f}× | "
        f"{share:.0%} |"
    )


def memory(tool):
    train, sizes = stepper(lambda: mlp(depth=2)), []
    tracemalloc.start()
    with quietly(tool):
        for steps in (1_000, 9_000):
            train(steps)
            gc.collect()
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            sizes.append((tracemalloc.get_traced_memory()[0], peak))
    tracemalloc.stop()
    objects, resident = (after - before for before, after in zip(*sizes, strict=True))
    resident //= 1024 if sys.platform == "darwin" else 1
    print(f"{tool}, from step 1,000 to 10,000: Python objects {objects / 1024:+.0f} KB, ", end="")
    print(f"peak resident memory {resident:+} KB")


if __name__ == "__main__":
    torch.set_num_threads(1)
    print("| Model | Plain step | `watch` | `detect_anomaly` | Share of anomaly mode's cost |")
    print("|---|---|---|---|---|")
    compare("Llama, 4 layers, hidden 128, 4 × 64 tokens", llama, 50)
    compare("MLP, 8 × Linear(64, 64), batch 32", mlp, 200)
    compare("A cell unrolled 300 times", lambda: unrolled(300), 3)
    compare("The same, 3,000 times", lambda: unrolled(3000), 3)
    memory("plain")
    memory("watch")
