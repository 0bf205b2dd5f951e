"""Every page with code runs in a fresh kernel, so every claim in the book is checked."""

import re
import time
from pathlib import Path

import pytest

from bookkit.cache import PageCache
from bookkit.execute import PageError, execute
from bookkit.pages import read_page, toc_paths

ROOT = Path(__file__).resolve().parents[2]
QUOTED = re.compile(r"^(`{4,})\w+\n.*?^\1$", re.M | re.S)  # a listing, which may show a cell


@pytest.fixture(scope="session")
def page_cache():
    return PageCache(ROOT / "_build")


@pytest.mark.parametrize("path", toc_paths(ROOT), ids=lambda p: p.relative_to(ROOT).as_posix())
def test_page(path, page_cache, build_lock):
    page = read_page(path)
    fences = QUOTED.sub("", path.read_text(encoding="utf-8")).count("```{code-cell}")
    assert len(page.code_cells) == fences, (
        "A cell is nested, or the page lacks a notebook's header."
    )
    start = time.perf_counter()
    try:
        execute(page)
    except PageError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    seconds = time.perf_counter() - start
    if page.code_cells:
        with build_lock:  # written, never read: it spares the site's build a second execution
            page_cache.store(page, seconds)
