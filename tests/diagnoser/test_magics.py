"""The magics, in a real kernel."""

import nbformat
from nbclient import NotebookClient

CELLS = [
    "import torch, whygrad\nx = torch.ones(2, requires_grad=True)",
    "%%whygrad\ny = x.exp()\ny += 1\ny.sum().backward()",
    "%%whygrad --ignore non-scalar\n(x * 2).backward()",
    "x.detach().sum().backward()",
    "whygrad.explain()",
    "%load_ext whygrad",
    "a = x * 2\nb = a.argmax().float()",
    "b.backward()",
    "%unload_ext whygrad",
    "b.backward()",
]


def test_a_notebook():
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(c) for c in CELLS])
    NotebookClient(notebook, allow_errors=True, kernel_name="python3").execute()
    shown = [
        "".join(output.get("data", {}).get("text/html", "") for output in cell.outputs)
        for cell in notebook.cells
    ]
    errors = [i for i, c in enumerate(notebook.cells) if any("ename" in o for o in c.outputs)]
    assert errors == [1, 2, 3, 7, 9]
    assert "modified-in-place" in shown[1] and "cell 2, line 3" in shown[1]
    assert "non-scalar" not in shown[2] and not shown[3]
    assert "does not remember why" in shown[4]
    assert "non-differentiable" in shown[7] and "cell 7, line 2" in shown[7]
    assert not shown[9]
