"""Time the grading of a class beside plain nbgrader, and check that both give the same scores.

    python benchmarks/grade.py [--students 30] [--assignment ps1]

The exit status is 1 if a score differs, or if the class takes 5 minutes.
"""

import argparse
import csv
import os
import platform
import random
import shutil
import subprocess
import sys
import sysconfig
import time
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbgrader import utils

from bookkit.course.sources import book_sources
from bookkit.execute import jobs

LIMIT = 300  # seconds
SOLVED = 0.8  # the chance that a student has answered a problem


def run(course: Path, *command: str) -> float:
    """Seconds that `python -m COMMAND` takes. nbgrader looks for its kernel on PATH."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    start = time.perf_counter()
    process = subprocess.run(
        [sys.executable, "-m", *command],
        cwd=course,
        env=os.environ | {"PATH": path},
        capture_output=True,
    )
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{process.stderr.decode(errors='replace')}")
    return time.perf_counter() - start


def hand_in(course: Path, assignment: str, students: int) -> None:
    """Clean notebooks only, because plain nbgrader must be able to grade them too."""
    name, chance = Path(assignment, f"{assignment}.ipynb"), random.Random(0)
    source = nbformat.read(course / "source" / name, 4)
    for number in range(students):
        notebook = nbformat.read(course / "release" / name, 4)
        for cell, solved in zip(notebook.cells, source.cells, strict=True):
            if utils.is_solution(cell) and chance.random() < SOLVED:
                cell.source = solved.source
        path = course / "submitted" / f"student{number:03}" / name
        path.parent.mkdir(parents=True)
        nbformat.write(notebook, path)


def scores(course: Path, assignment: str) -> dict[str, float]:
    with open(course / "grades.csv", encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["assignment"] == assignment]
    return {row["student_id"]: float(row["score"]) for row in rows}


def report(label: str, seconds: float, verdict: str = "") -> None:
    print(f"{label:52}{seconds:7.1f} s  {verdict}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--students", type=int, default=30)
    parser.add_argument("--assignment", default="ps1", choices=[p.stem for p in book_sources()])
    arguments = parser.parse_args()
    assignment, students = arguments.assignment, arguments.students
    if students < 1:
        parser.error("a class needs a student")
    print(
        f"{platform.platform()}, {jobs()} students at a time, Python {platform.python_version()}, "
        f"torch {metadata.version('torch')}, nbgrader {metadata.version('nbgrader')}"
    )
    with TemporaryDirectory() as scratch:
        ours, peer = Path(scratch, "ours"), Path(scratch, "peer")
        run(Path(scratch), "bookkit", "course", ours.name)
        hand_in(ours, assignment, students)
        shutil.copytree(ours, peer)

        seconds = run(ours, "bookkit", "grade", ".")
        verdict = f"{'under' if seconds < LIMIT else 'OVER'} {LIMIT} s"
        report(
            f"bookkit grade: {students} students on {assignment}, with feedback", seconds, verdict
        )
        report("  again, with nothing changed", run(ours, "bookkit", "grade", "."))

        marking = run(peer, "nbgrader", "autograde", assignment)
        report("nbgrader autograde", marking)
        rest = run(peer, "nbgrader", "generate_feedback", assignment)
        rest += run(peer, "nbgrader", "export")
        report("  with generate_feedback and export", marking + rest)

        found, expected = scores(ours, assignment), scores(peer, assignment)
    agree = found == expected and len(found) == students
    mean = sum(found.values()) / students
    print(f"Scores {'agree' if agree else 'DIFFER'}; the mean is {mean:.1f}.")
    return 0 if agree and seconds < LIMIT else 1


if __name__ == "__main__":
    sys.exit(main())
