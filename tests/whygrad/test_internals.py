"""If a test here fails after an upgrade, torch has moved a private name: mend internals.py."""

import ast
import inspect
from pathlib import Path

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import whygrad
from whygrad import internals


def slot_of(tensor):
    (slot,) = internals.saved_slots(tensor.grad_fn)
    return slot


def overwritten(x):
    y = x.exp()
    node = y.grad_fn
    y.add_(1)
    (slot,) = internals.saved_slots(node)
    return (slot.state, slot.saved_version, slot.version) == ("overwritten", 0, 1)


PROMISES = {
    "Tensor._version": lambda x: internals.version((x + 1).add_(1)) == 1,
    "Tensor._base": lambda x: internals.base(x[0]) is x,
    "Node._sequence_nr": lambda x: (
        internals.sequence_number(x.sin().grad_fn) < internals.sequence_number(x.sin().grad_fn)
    ),
    "Node._input_metadata": lambda x: internals.output_shapes(x.sin().grad_fn) == [(2,)],
    "UntypedStorage._cdata": lambda x: list(internals.storages(x.to("meta")).values()) == [8],
    "Tensor._values and _indices": lambda x: len(internals.storages(x.detach().to_sparse())) == 2,
    "Node._raw_saved_* and _saved_*": lambda x: slot_of(x.sin()).tensor is x,
    "the wording of the version error": overwritten,
    "_get_sequence_nr": lambda x: (
        internals.next_sequence_number() == internals.sequence_number(x.sin().grad_fn)
    ),
    "the stack of function modes": lambda x: internals.modes() == [],
    "the signs of a transform": lambda x: (
        not internals.is_traced() and torch.func.vmap(lambda v: v * internals.is_traced())(x).all()
    ),
    "DDP's broadcast of buffers": lambda x: hasattr(
        torch.nn.parallel.DistributedDataParallel, internals.BUFFER_SYNC
    ),
    "the generator behind checkpoint": lambda x: (
        f"gen = {internals.CHECKPOINT_GENERATOR}(" in inspect.getsource(torch.utils.checkpoint)
    ),
    "the frame of a non-reentrant checkpoint": lambda x: (
        [t.data_ptr() for t in slot_of(checkpoint(torch.sin, x, use_reentrant=False)).held]
        == [x.data_ptr()]
    ),
}


@pytest.mark.parametrize("name", PROMISES)
def test_torch_still_has(name):
    complaint = f"torch {torch.__version__} has changed {name}: mend src/whygrad/internals.py"
    try:
        kept = PROMISES[name](torch.ones(2, requires_grad=True))
    except Exception as error:
        raise AssertionError(complaint) from error
    assert kept, complaint


def private_names(path):
    """The private attributes and imports in a file, and strings that getattr might be given."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        names = []
        if isinstance(node, ast.Attribute):
            names = [node.attr]
        elif isinstance(node, ast.Import | ast.ImportFrom):
            dotted = [getattr(node, "module", None) or "", *(alias.name for alias in node.names)]
            names = ".".join(dotted).split(".")
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("getattr", "hasattr"):
            names = [n.value for n in ast.walk(node.args[1]) if isinstance(n, ast.Constant)]
        yield from (n for n in map(str, names) if n.startswith("_") and not n.endswith("__"))


def test_no_other_module_uses_a_private_torch_name():
    owners = torch, torch.Tensor, torch.nn.Linear(1, 1), torch.UntypedStorage, torch.autograd
    node = torch.ones(1, requires_grad=True).sin().grad_fn
    torchs = {name for owner in (*owners, node) for name in dir(owner)}
    package = Path(whygrad.__file__).parent

    def uses(path):
        saved = ("_saved_", "_raw_saved_")
        return {n for n in private_names(path) if n in torchs or n.startswith(saved)}

    assert {"_version", "_C", "_raw_saved_"} <= uses(package / "internals.py")
    others = [path for path in package.rglob("*.py") if path != package / "internals.py"]
    assert {str(path.relative_to(package)): uses(path) for path in others if uses(path)} == {}
