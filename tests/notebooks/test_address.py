"""Where the repository's address comes from."""

import pytest

from bookkit.address import Address, find_address


def configure(pages, text):
    (pages.root / "_config.yml").write_text(text, encoding="utf-8")


def test_the_setting_then_the_variable_then_the_origin(pages, git, monkeypatch):
    assert find_address(pages.root) == Address()
    git(pages.root, "init", "-q")
    git(pages.root, "remote", "add", "origin", "git@github.com:third/book.git")
    assert find_address(pages.root).github == "third/book"
    monkeypatch.setenv("GITHUB_REPOSITORY", "second/book")
    assert find_address(pages.root).github == "second/book"
    configure(pages, "repository: {url: 'https://github.com/First/book/'}")
    git(pages.root, "commit", "-q", "--allow-empty", "-m", "Start")
    address, commit = find_address(pages.root), git(pages.root, "rev-parse", "HEAD")
    assert address.requirement == f"git+https://github.com/First/book@{commit}"
    assert address.site == "https://first.github.io/book"


@pytest.mark.parametrize(
    "origin, name",
    [
        ("https://github.com/me/my.book.git", "me/my.book"),
        ("https://me:secret@github.com/me/book", "me/book"),
        ("ssh://git@ssh.github.com:443/me/book.git", "me/book"),
        ("git@github.com:42/book", "42/book"),
        ("https://gitlab.com/me/book.git", None),
        ("https://notgithub.com/me/book", None),
        ("/srv/github.com/me/book", None),
    ],
)
def test_only_an_origin_on_github_counts(pages, git, origin, name):
    git(pages.root, "init", "-q")
    git(pages.root, "remote", "add", "origin", origin)
    assert find_address(pages.root).repository == (name and f"https://github.com/{name}")


def test_a_book_inside_another_repository_has_no_address(pages, git):
    git(pages.root, "init", "-q")
    git(pages.root, "remote", "add", "origin", "git@github.com:me/dotfiles")
    (pages.root / "_config.yml").rename(pages.root / "book" / "_config.yml")
    assert find_address(pages.root / "book") == Address()


def test_a_repository_elsewhere_installs_but_has_no_buttons(pages):
    configure(pages, "repository: {url: 'file:///srv/book'}")
    address = find_address(pages.root)
    assert address.requirement == "git+file:///srv/book"
    assert address.colab("a.ipynb") is address.binder("a.ipynb") is address.site is None


def test_a_site_of_its_own(pages):
    configure(pages, "repository: {url: me/Me.github.io}")
    assert find_address(pages.root).site == "https://me.github.io"
    configure(pages, "repository: {url: me/book}\nhtml: {baseurl: 'https://example.org/book/'}")
    assert find_address(pages.root).site == "https://example.org/book"


@pytest.mark.parametrize(
    "url", ["whygrad", "https://github.com/me/book/tree/main", "https://me:secret@example.org/book"]
)
def test_a_bad_setting_is_refused(pages, url):
    configure(pages, f"repository: {{url: '{url}'}}")
    with pytest.raises(SystemExit, match="repository.url in _config.yml must be"):
        find_address(pages.root)
