"""Rules for the text of the pages. Nothing here executes one."""

import ast
from pathlib import Path

import pytest
from IPython.core.inputtransformer2 import TransformerManager

from bookkit.execute import check_tags
from bookkit.pages import read_page, toc_paths

ROOT = Path(__file__).resolve().parents[2]
PAGES = toc_paths(ROOT)
CHAPTERS = [path for path in PAGES if path.parent.name == "chapters"]
CLAIMS = ("assert_close", "whygrad.raises", "whygrad.warns")


def name(path):
    return path.relative_to(ROOT).as_posix()


def count_claims(code):
    nodes = ast.walk(ast.parse(TransformerManager().transform_cell(code)))
    return sum(
        (isinstance(node, ast.Assert) and not isinstance(node.test, ast.Constant | ast.Tuple))
        or (isinstance(node, ast.Call) and ast.unparse(node.func).endswith(CLAIMS))
        for node in nodes
    )


def test_only_what_can_fail_counts_as_a_claim():
    assert (
        count_claims("assert x\ntorch.testing.assert_close(a, b)\nwith whygrad.warns(W): f()") == 3
    )
    assert count_claims("# assert x\nprint('assert x')\nassert True\nassert (x, 'why')") == 0


@pytest.mark.parametrize("path", CHAPTERS, ids=name)
def test_a_chapter_has_ten_claims(path):
    assert sum(count_claims(cell.source) for cell in read_page(path).code_cells) >= 10


@pytest.mark.parametrize("path", PAGES, ids=name)
def test_a_page_stands_alone_and_skips_no_claim(path):
    page = read_page(path)
    assert not page.imports & {"myst_nb", "bookkit", "pytest"}
    check_tags(page)


def test_every_page_is_in_the_table_of_contents():
    files = [*(ROOT / "book").rglob("*.md"), *(ROOT / "book").rglob("*.ipynb")]
    written = {name(path) for path in files if ".ipynb_checkpoints" not in path.parts}
    # An assignment's source holds its answers, so the site offers only the student's copy.
    sources = {name(path) for path in ROOT.glob("book/assignments/*.md") if path.stem != "index"}
    assert written - sources == set(map(name, PAGES))
