"""A folder of pages to export, with no build."""

import subprocess

import pytest

from bookkit.address import Address
from bookkit.notebooks.export import export
from bookkit.notebooks.links import Book

HEADER = "---\nfile_format: mystnb\nkernelspec: {name: python3}\n---\n"
GLOSSARY = """\
# Glossary

```{glossary}
:sorted:

leaf
  A tensor with no `grad_fn`, or "past". It may be
  {term}`tracked`. See [Other](../chapters/other.md).

tracked
  Said of a tensor that requires grad.

grad mode
  A switch.
```
"""


class Pages:
    def __init__(self, root):
        self.root = root
        (root / "_config.yml").write_text("title: A book", encoding="utf-8")
        self.write("guide/glossary", GLOSSARY, header="")
        self.write("chapters/other", "# The other page\n\n(here)=\n## The `grad_fn`, in full\n")

    def write(self, name, text, header=HEADER):
        path = self.root / "book" / f"{name}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(header + text, encoding="utf-8")
        return path

    def list(self, *names):
        chapters = "".join(f"- file: book/{name}\n" for name in names)
        toc = f"format: jb-book\nroot: book/index\nchapters:\n{chapters}"
        (self.root / "_toc.yml").write_text(toc, encoding="utf-8")

    def export(self, text, **address):
        return export(self.write("chapters/page", text), Book(self.root, Address(**address)))


@pytest.fixture
def pages(tmp_path, monkeypatch):
    monkeypatch.delenv("GITHUB_REPOSITORY", raising=False)
    return Pages(tmp_path)


@pytest.fixture(scope="session")
def git():
    def run(folder, *arguments):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        command = ["git", *who, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.check_output(command, cwd=folder, encoding="utf-8").strip()

    return run
