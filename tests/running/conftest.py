import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


class Folder:
    """A scratch folder in which to run programs, with and without whygrad."""

    def __init__(self, path: Path):
        self.path = path
        self.env = {**os.environ, "OMP_NUM_THREADS": "1", "PYTHONIOENCODING": "utf-8"}

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def python(self, *arguments, stdin=b""):
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, cwd=self.path, env=self.env, input=stdin, capture_output=True, timeout=180
        )

    def whygrad(self, *arguments, **options):
        return self.python("-m", "whygrad", "run", *arguments, **options)

    def report(self, name="report.json"):
        return json.loads((self.path / name).read_text(encoding="utf-8"))

    def found(self, name="report.json"):
        return [(f["cause"], f["file"], f["line"]) for f in self.report(name)["findings"]]

    def same_as_python(self, *arguments, stdin=b""):
        """Insist on Python's stdout, status and stderr. Return what whygrad adds to stderr."""
        plain = self.python(*arguments, stdin=stdin)
        watched = self.whygrad("--json", "report.json", *arguments, stdin=stdin)
        assert watched.stdout.decode() == plain.stdout.decode()
        assert watched.returncode == plain.returncode
        assert plain.stderr.decode() in watched.stderr.decode()
        added = watched.stderr.decode().replace(plain.stderr.decode(), "", 1).strip()
        assert not added or added.startswith("whygrad: ")
        self.plain = plain
        return added


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
