"""Where in the user's program something happens."""

import os
import sys
import sysconfig
import traceback
from collections.abc import Iterable
from types import FrameType
from typing import NamedTuple

import torch

Line = tuple[str, int]
MOST_CALLERS = 6

_OURS, _TORCH = (os.path.dirname(p) + os.sep for p in (os.path.dirname(__file__), torch.__file__))
_INSTALLED = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "scripts"))
# The parts of torch that act on their own, so that their lines are worth showing.
_TORCH_ACTORS = (_TORCH + "distributions", _TORCH + os.path.join("nn", "parallel"))
_USER, _LIBRARY, _PLUMBING = "user", "library", "plumbing"
_KINDS: dict[str, str] = {}


class Site(NamedTuple):
    lines: tuple[Line, ...]  # the user's own, innermost first
    library: Line | None = None  # where a library acted on the user's behalf

    @property
    def line(self) -> Line | None:
        return self.lines[0] if self.lines else self.library

    def parting_from(self, others: Iterable["Site"]) -> Line | None:
        """The line at which the way here leaves the ways to all the others."""
        mine, shared = self.lines[::-1], 0
        for other in others:
            shared = max(shared, len(os.path.commonprefix([mine, other.lines[::-1]])))  # type: ignore[type-var]
        return mine[min(shared, len(mine) - 1)] if mine else self.library


NOWHERE = Site(())


def here() -> Site:
    """The site of the running call. This runs once for each operation, so it is kept lean."""
    frame: FrameType | None = sys._getframe(1)
    lines: list[Line] = []
    library = None
    while frame is not None:
        code = frame.f_code
        kind = _KINDS.get(code.co_filename) or _classify(code.co_filename)
        if kind is _USER:
            lines.append((code.co_filename, frame.f_lineno))
            if code.co_name == "<module>" or len(lines) == MOST_CALLERS:
                break
        elif kind is _LIBRARY and library is None and not lines:
            library = (code.co_filename, frame.f_lineno)
        frame = frame.f_back
    return Site(tuple(lines), library)


def raised_at(error: BaseException) -> Site:
    passed = [(f.f_code.co_filename, n) for f, n in traceback.walk_tb(error.__traceback__)][::-1]
    lines = tuple(line for line in passed if is_users(line[0]))
    inner = passed[: passed.index(lines[0])] if lines else passed
    library = next((line for line in inner if _classify(line[0]) is _LIBRARY), None)
    return Site(lines[:MOST_CALLERS], library)


def callers() -> list[FrameType]:
    return [frame for frame, _ in traceback.walk_stack(sys._getframe(1))]


def is_users(file: str) -> bool:
    return (_KINDS.get(file) or _classify(file)) is _USER


def users_files() -> list[str]:
    """Those that have been on the stack of some operation, latest first."""
    return [file for file, kind in reversed(_KINDS.items()) if kind is _USER]


def _classify(file: str) -> str:
    if file.startswith(_TORCH_ACTORS):
        kind = _LIBRARY
    elif file.startswith((_OURS, _TORCH, "<frozen", "<eval_with_key")) or "torchinductor_" in file:
        kind = _PLUMBING
    elif "site-packages" in file or "dist-packages" in file:
        kind = _LIBRARY
    else:
        kind = _PLUMBING if file.startswith(_INSTALLED) else _USER
    _KINDS[file] = kind
    return kind
