"""The Makefile's set-up, on a project with nothing to download."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix" or not shutil.which("make"), reason="needs make")


@pytest.fixture
def make_setup(tmp_path):
    shutil.copy(Path(__file__).resolve().parents[2] / "Makefile", tmp_path)
    (tmp_path / "requirements.txt").write_text("pip\n", encoding="utf-8")
    (tmp_path / "pyproject.toml").touch()

    def run(python=sys.executable):
        command = ["make", "setup", f"PYTHON={python}", "VENV=.venv", "TORCH_INDEX="]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_a_missing_python_is_explained(make_setup, tmp_path):
    result = make_setup("no-such-python")
    assert result.returncode != 0
    assert "needs Python 3.11 or newer" in result.stderr
    assert not (tmp_path / ".venv").exists()


def test_it_installs_when_it_must_and_only_then(make_setup, tmp_path):
    half_made = [sys.executable, "-m", "venv", "--without-pip", tmp_path / ".venv"]
    subprocess.run(half_made, check=True)
    assert make_setup().returncode == 0
    mine = tmp_path / ".venv" / "mine.txt"
    mine.touch()

    (tmp_path / "requirements.txt").touch()
    assert "Installing" not in make_setup().stdout

    (tmp_path / "requirements.txt").write_text("./absent.whl\n", encoding="utf-8")
    assert make_setup().returncode != 0
    (tmp_path / "requirements.txt").write_text("pip\n", encoding="utf-8")
    assert "Installing" in make_setup().stdout, "a failed install may have changed anything"

    (tmp_path / "pyproject.toml").write_text("# edited\n", encoding="utf-8")
    assert "Installing" in make_setup().stdout
    assert mine.exists()
