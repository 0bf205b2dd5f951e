"""The workflow's push, to a repository on disk."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml

from bookkit.address import BRANCH

WORKFLOW = Path(__file__).resolve().parents[2] / ".github/workflows/publish.yml"


@pytest.mark.skipif(os.name != "posix", reason="needs bash")
def test_the_branch_holds_the_site_and_nothing_else(git, tmp_path):
    script = yaml.safe_load(WORKFLOW.read_text("utf-8"))["jobs"]["publish"]["steps"][-1]["run"]
    git(tmp_path, "init", "-q", "--bare", "remote")
    git(tmp_path, "init", "-q", "work")
    work, site = tmp_path / "work", tmp_path / "work/_build/html"
    git(work, "remote", "add", "origin", str(tmp_path / "remote"))
    (work / ".gitignore").write_text("_build/\n/notebooks/\n", encoding="utf-8")
    git(work, "add", ".")
    (site / "notebooks").mkdir(parents=True)
    (site / ".nojekyll").touch()
    for name in ["old", "new"]:
        notebook = site / "notebooks" / f"{name}.ipynb"
        notebook.touch()
        (tmp_path / name).mkdir()
        env = os.environ | {"RUNNER_TEMP": str(tmp_path / name), "GITHUB_SHA": name}
        subprocess.run(["bash", "-ec", script], cwd=work, env=env, check=True)
        files = git(tmp_path / "remote", "ls-tree", "-r", "--name-only", BRANCH).split()
        assert files == [".nojekyll", f"notebooks/{name}.ipynb"]
        notebook.unlink()
