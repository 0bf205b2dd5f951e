"""See PyTorch's autograd graph, and find out where a gradient went."""

from importlib import import_module
from typing import Any

# Each name is imported on first use, so that `import whygrad` loads neither torch nor matplotlib.
_HOMES = {
    "raises": "whygrad.expect",
    "warns": "whygrad.expect",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"whygrad has no {name!r}; it offers {', '.join(__all__)}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
