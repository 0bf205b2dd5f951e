"""See PyTorch's autograd graph, and find out where a gradient went."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # for editors and type checkers, which don't run __getattr__
    from whygrad.expect import raises as raises
    from whygrad.expect import warns as warns
    from whygrad.graph.picture import draw as draw
    from whygrad.plots import plot_gradients as plot_gradients
    from whygrad.plots import plot_memory as plot_memory
    from whygrad.tables import describe as describe

# Each name is imported on first use, so that `import whygrad` loads neither torch nor matplotlib.
_HOMES = {
    "describe": "whygrad.tables",
    "draw": "whygrad.graph.picture",
    "plot_gradients": "whygrad.plots",
    "plot_memory": "whygrad.plots",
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
