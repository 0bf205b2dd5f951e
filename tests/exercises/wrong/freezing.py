import copy

import torch
from torch import nn


def flagged_output(prompt, body, head, x):
    with torch.no_grad():
        output = head(body(x + prompt))
    return output.requires_grad_()


def around_the_body(prompt, body, head, x):
    with torch.no_grad():
        features = body(x + prompt)
    return head(features + prompt - prompt.detach())


def zeroed(module):
    module.requires_grad_(False).eval().zero_grad(set_to_none=False)


def cuts_the_graph(module):
    module.requires_grad_(False).eval().zero_grad()
    module.forward = torch.no_grad()(module.forward)


def into_base(base, a, b, scale):
    base.weight.data += scale * b @ a
    return base.requires_grad_(True)


def still_frozen(base, a, b, scale):
    merged = copy.deepcopy(base)
    merged.weight.data += scale * b @ a
    return merged


def recorded(base, a, b, scale):
    merged = copy.deepcopy(base)
    merged.weight.add_(scale * b @ a)
    return merged.requires_grad_(True)


def shared_bias(base, a, b, scale):
    merged = nn.Linear(base.in_features, base.out_features)
    merged.weight = nn.Parameter(base.weight + scale * b @ a)
    merged.bias = nn.Parameter(base.bias)
    return merged


RIGHT = {"a.weight": True, "norm.running_mean": True, "b.weight": False, "c.weight": True}

WRONG = {
    "freezing-what-moves": [
        (RIGHT | {name: not value}, f"Look again at `{name}`") for name, value in RIGHT.items()
    ],
    "freezing-prompt": [
        (flagged_output, "No gradient reached the prompt"),
        (lambda prompt, body, head, x: head(body(x + prompt.data)), "No gradient reached"),
        (lambda prompt, body, head, x: head(body.requires_grad_()(x + prompt)), "stay frozen"),
        (around_the_body, "the gradient of the prompt"),
    ],
    "freezing-hold-still": [
        (lambda module: module.eval(), "still require grad"),
        (lambda module: module.requires_grad_(False), "weights still moved"),
        (zeroed, "weights still moved"),
        (lambda module: module.requires_grad_(False).zero_grad(), "statistics moved"),
        (cuts_the_graph, "layer before"),
    ],
    "freezing-merge": [
        (into_base, "changed `base`"),
        (still_frozen, "tracked leaf"),
        (recorded, "tracked leaf"),
        (shared_bias, "share memory"),
        (lambda base, a, b, scale: still_frozen(base, a, b, 1.0), "output"),
    ],
}
