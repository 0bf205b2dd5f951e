"""See PyTorch's autograd graph, and find out where a gradient went."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # for editors and type checkers, which don't run __getattr__
    from whygrad.expect import raises as raises
    from whygrad.expect import warns as warns
    from whygrad.explaining import explain as explain
    from whygrad.graph.picture import draw as draw
    from whygrad.plots import plot_gradients as plot_gradients
    from whygrad.plots import plot_memory as plot_memory
    from whygrad.replaying.figure import replay as replay
    from whygrad.tables import describe as describe
    from whygrad.watching import watch as watch

# Each name is imported on first use, so that `import whygrad` loads neither torch nor matplotlib.
_HOMES = {
    "describe": "whygrad.tables",
    "draw": "whygrad.graph.picture",
    "explain": "whygrad.explaining",
    "plot_gradients": "whygrad.plots",
    "plot_memory": "whygrad.plots",
    "raises": "whygrad.expect",
    "replay": "whygrad.replaying.figure",
    "warns": "whygrad.expect",
    "watch": "whygrad.watching",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"whygrad has no {name!r}; it offers {', '.join(__all__)}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext whygrad`: watch every later cell."""
    magics = import_module("whygrad.magics")
    magics.register_cell_magic(shell)
    magics.notebook.load(shell)


def unload_ipython_extension(shell: Any) -> None:
    import_module("whygrad.magics").notebook.unload(shell)


# `%%whygrad` comes with a plain import, because it is for those who want no other cell watched.
if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    import_module("whygrad.magics").register_cell_magic(_shell)
