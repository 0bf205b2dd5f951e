"""`python -m bookkit.notebooks.lab` opens the reader's own copies of the notebooks in JupyterLab.

A build writes _build anew, so the copies live in notebooks/, which no build touches.
"""

import hashlib
import sys
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from bookkit.address import find_address
from bookkit.notebooks.export import export, notebook_pages, write_notebook
from bookkit.notebooks.links import Book
from bookkit.notebooks.myst import ExportError


def copy_notebooks(root: Path) -> list[Path]:
    """Bring notebooks/ up to date. Returns the copies that are behind, but were edited."""
    book, behind = Book(root, find_address(root)), []
    for page in notebook_pages(book):
        notebook, path = export(page, book), root / "notebooks" / f"{page.stem}.ipynb"
        notebook.metadata["copied"] = _digest(notebook)
        if path.exists():
            copied, now = _digests(path)
            if copied == notebook.metadata["copied"]:
                continue
            if copied is None or copied != now:
                behind.append(path)
                continue
        write_notebook(notebook, path)
    return behind


def _digest(notebook: NotebookNode) -> str:
    """Of the cells' text. Running a notebook is no edit, and nor is a new commit in its set-up."""
    cells = [cell for cell in notebook.cells if not cell.source.startswith("# @title Set-up:")]
    return hashlib.sha256(repr([cell.source for cell in cells]).encode()).hexdigest()[:16]


def _digests(path: Path) -> tuple[str | None, str | None]:
    """The digest of a copy when it was made, and now."""
    try:
        notebook = nbformat.read(path, as_version=4)
        return notebook.metadata.get("copied"), _digest(notebook)
    except Exception:  # whatever the file is, it is the reader's
        return None, None


def main() -> None:
    """Any arguments go to JupyterLab."""
    if not Path("_toc.yml").is_file():
        raise SystemExit("Run this in the book's folder, where _toc.yml is.")
    try:
        behind = copy_notebooks(Path.cwd())
    except ExportError as error:
        raise SystemExit(str(error)) from None
    for path in behind:
        print(f"Kept your edits to notebooks/{path.name}. Rename it to get the book's newer one.")
    from jupyterlab.labapp import main as jupyterlab

    jupyterlab([f"--ServerApp.root_dir={Path('notebooks').resolve()}", *sys.argv[1:]])


if __name__ == "__main__":
    main()
