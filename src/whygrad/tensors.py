"""Questions about tensors and models that `draw`, `describe` and the plots all ask."""

import os.path
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

import torch
from torch import Tensor, nn

from whygrad.internals import Node

Shape = tuple[int, ...] | None
GradState = Literal["None", "zero", "not finite", "filled"]


def shape_of(tensor: Tensor) -> Shape:
    """The shape, or None for a ragged tensor or a lazy parameter."""
    return None if tensor.is_nested or nn.parameter.is_lazy(tensor) else tuple(tensor.shape)


def size_of(tensor: Tensor) -> int:
    return 0 if nn.parameter.is_lazy(tensor) else tensor.numel()


def show_shape(shape: Shape) -> str:
    return "[?]" if shape is None else str(list(shape))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def grad_fn_of(tensor: Tensor) -> tuple[Node | None, bool]:
    """The tensor's node, and whether torch refused to give it, as it does for some stale views."""
    try:
        return tensor.grad_fn, False
    except RuntimeError:
        return None, True


def grad_of(tensor: Tensor) -> Tensor | None:
    """`.grad`, without the warning that torch gives for a tensor which doesn't keep one."""
    node, refused = grad_fn_of(tensor)
    return tensor.grad if not refused and (node is None or tensor.retains_grad) else None


def measure_grad(tensor: Tensor) -> tuple[GradState, float | None]:
    """The state of `.grad`, and its norm where it has values."""
    grad = grad_of(tensor)
    if grad is None:
        return "None", None
    if grad.is_meta:
        return "filled", None
    grad = grad.detach()
    if grad.layout != torch.strided or grad.is_nested:
        grad = (grad.coalesce() if grad.is_sparse else grad).values()
    if not grad.isfinite().all():
        return "not finite", None
    if not grad.any():
        return "zero", 0.0
    # Scaled first, or the squares of a vanishing or exploding gradient would leave its dtype.
    sizes = grad.abs().to(torch.promote_types(grad.real.dtype, torch.float32))
    largest = sizes.max()
    return "filled", float(largest) * float((sizes / largest).norm())


def check_model(model: object, example: str) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(f"Pass an nn.Module, as in {example}; got {type(model).__name__}.")


@dataclass(frozen=True)
class Group:
    """A module, or a run of repeated layers that are trainable in the same way."""

    title: str  # such as "layers.0-11"
    classes: str  # such as "12 × LlamaDecoderLayer"
    members: tuple[tuple[str, str], ...]  # each parameter's full name, and its name in its layer


def group_parameters(model: nn.Module) -> list[Group]:
    """Sort a model's parameters into groups. A tied parameter is there under each of its names."""
    modules = dict(model.named_modules(remove_duplicate=False))
    parameters = dict(model.named_parameters(remove_duplicate=False))
    repeated = {path for parent in modules for path in _repeated_children(parent, modules[parent])}
    layers: dict[str, list[tuple[str, str]]] = {}
    for name in parameters:
        parts = name.split(".")
        paths = [".".join(parts[:end]) for end in range(len(parts))]
        path = next((path for path in paths if path in repeated), paths[-1])
        layers.setdefault(path, []).append((name, name[len(path) :].lstrip(".")))

    def likeness(path: str) -> object:
        trainable = [short for name, short in layers[path] if parameters[name].requires_grad]
        whole = len(trainable) == len(layers[path])
        return (path.rpartition(".")[0], whole or trainable) if path in repeated else path

    groups, prefix = [], common_prefix(layers)
    for _, run in groupby(layers, likeness):
        paths = list(run)
        last = f"-{paths[-1].rpartition('.')[2]}" if len(paths) > 1 else ""
        title = paths[0].removeprefix(prefix) + last
        classes = tally(type(modules[path]).__name__ for path in paths)
        members = tuple(member for path in paths for member in layers[path])
        groups.append(Group(title or "(model)", ", ".join(classes), members))
    return groups


def common_prefix(paths: Iterable[str]) -> str:
    """What wrappers put before every name, such as peft's "base_model.model.", if it is long."""
    shared = os.path.commonprefix([path.rstrip("0123456789.") for path in paths])
    prefix = shared[: shared.rfind(".") + 1]
    return prefix if len(prefix) > 10 else ""


def tally(words: Iterable[str]) -> list[str]:
    """["3 × Linear", "ReLU"], most frequent first."""
    return [f"{n:,} × {word}" if n > 1 else word for word, n in Counter(words).most_common()]


def _repeated_children(path: str, module: nn.Module) -> list[str]:
    numbered = {name: type(child) for name, child in module.named_children() if name.isdigit()}
    times = Counter(numbered.values())
    return [f"{path}.{name}".lstrip(".") for name, kind in numbered.items() if times[kind] > 1]


def scrolling(kind: str, html: str) -> str:
    """Wrap a figure so that it scrolls, also by keyboard, rather than widen a narrow page."""
    return (
        f'<div class="whygrad whygrad-{kind} mathjax_ignore tex2jax_ignore" tabindex="0" '
        f'style="overflow-x:auto;max-width:100%;padding:.4em 0">{html}</div>'
    )
