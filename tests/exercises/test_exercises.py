"""Every exercise as its page has it: the solution passes; the starter and wrong fixes do not."""

import linecache
import re
import runpy
from dataclasses import dataclass
from pathlib import Path

import jupytext
import pytest
import torch

import whygrad
from whygrad import exercises
from whygrad.exercises import checking

HERE = Path(__file__).parent
CHAPTERS = sorted((HERE.parents[1] / "book" / "chapters").glob("*.md"))
CHECK = re.compile(r'exercises\.check\(\s*"([^"]+)"')


@dataclass
class Cells:
    chapter: str
    starter: str
    solution: str = ""


def exercises_of(page):
    found = {}
    for cell in jupytext.read(page).cells:
        for name in CHECK.findall(cell.source) if cell.cell_type == "code" else []:
            if name in found:
                found[name].solution = cell.source
            else:
                found[name] = Cells(page.stem, cell.source)
    return found


def wrong_answers(chapter):
    path = HERE / "wrong" / f"{chapter.replace('-', '_')}.py"
    return runpy.run_path(str(path))["WRONG"]


ALL = {name: cells for page in CHAPTERS for name, cells in exercises_of(page).items()}


@pytest.fixture
def run_cell(monkeypatch):
    """Run a cell with only the imports that every chapter has; give its answer and verdict."""

    def run(source):
        seen = []

        def check(name, answer):
            seen.append((answer, checking.check(name, answer)))
            return seen[-1][1]

        monkeypatch.setattr(exercises, "check", check)
        lines = source.splitlines(keepends=True)
        monkeypatch.setitem(linecache.cache, "<cell>", (len(source), None, lines, "<cell>"))
        names = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional}
        exec(
            compile(source, "<cell>", "exec"), names | {"whygrad": whygrad, "exercises": exercises}
        )
        return seen[-1]

    return run


@pytest.mark.parametrize("name", ALL)
def test_the_solution_passes(name, run_cell):
    assert "assert exercises.check" in ALL[name].solution
    _, verdict = run_cell(ALL[name].solution)
    assert verdict.outcome == "correct"


@pytest.mark.parametrize("name", ALL)
def test_the_starter_is_not_attempted_and_would_not_pass(name, run_cell, monkeypatch):
    answer, verdict = run_cell(ALL[name].starter)
    assert verdict.outcome == "not attempted", f'starter="{checking.fingerprint(answer)}"'
    monkeypatch.setattr(checking, "fingerprint", lambda answer: None)
    assert not run_cell(ALL[name].starter)[1]


@pytest.mark.parametrize("name", ALL)
def test_tempting_wrong_answers_are_told_what_is_wrong(name):
    attempts = wrong_answers(ALL[name].chapter)[name]
    assert attempts
    for answer, complaint in attempts:
        verdict = checking.check(name, answer)
        assert verdict.outcome == "not yet", answer
        assert complaint in verdict.message


@pytest.mark.parametrize("page", CHAPTERS, ids=lambda page: page.stem)
def test_a_chapter_has_three_exercises_each_with_a_hint_a_solution_and_a_check(page):
    text = page.read_text(encoding="utf-8")
    names = list(exercises_of(page))
    assert len(names) >= 3
    kinds = re.findall(r"\{exercise\} (Predict|Repair|Build): ", text)
    assert len(kinds) == len(names)
    assert set(kinds) == {"Predict", "Repair", "Build"}
    assert re.findall(r"\{exercise\}.*\n:label: (\S+)", text) == names
    assert re.findall(r"\{solution-start\} (\S+)\n:class: dropdown", text) == names
    assert text.count("{admonition} Hint\n:class: dropdown") == len(names)
    checking._find(names[0])
    assert {name for name in checking.EXERCISES if name.startswith(page.stem + "-")} == set(names)
